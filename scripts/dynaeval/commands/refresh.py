"""`dynaeval refresh`: sets a row's cached replies aside, so that the next run asks again."""

from pathlib import Path

from dynaeval.cache import set_aside
from dynaeval.errors import UserError
from dynaeval.models.base import Model
from dynaeval.settings import one_of
from dynaeval.workflow.start import load_config, read_config_file


def refresh(name: str, configfile: Path | None) -> None:
    config = load_config(
        read_config_file(configfile) if configfile else {}, [configfile] if configfile else []
    )
    models = [entry for entry in (*config.models, *config.judges) if isinstance(entry, Model)]
    try:
        one_of(name, [model.name for model in models], "model or judge")
    except ValueError as error:
        raise UserError(f"{error} (saved predictions have no cache)") from None
    model = next(model for model in models if model.name == name)
    # Without its weights it has no identity, and working that out must not start a download.
    if not model.has_weights or not (kept := set_aside(model)):
        print(f"{name} has no cached replies here.")
        return
    print(f"{name}: its replies are now in {kept}. The next run asks again.")
    sharing = [
        other.name
        for other in models
        if other is not model
        and other.model == model.model
        and other.has_weights
        and other.identity() == model.identity()
    ]
    if sharing:
        print(f"So it does for {', '.join(sharing)}, which have the same weights.")
