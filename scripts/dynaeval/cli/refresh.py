"""`dynaeval refresh`: sets a row's cached replies aside, so that the next run asks again."""

from pathlib import Path

from dynaeval.config.loading import config_from_file
from dynaeval.config.rows import model_rows
from dynaeval.errors import UserError
from dynaeval.inference.cache import set_aside
from dynaeval.settings import one_of


def refresh(name: str, configfile: Path | None) -> None:
    config = config_from_file(configfile)
    models = [row.model for row in model_rows(config.rows)]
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
    others = [other for other in models if other is not model and other.model == model.model]
    if sharing := [
        other.name for other in others if other.has_weights and other.identity() == model.identity()
    ]:
        print(f"So it does for {', '.join(sharing)}, which have the same weights.")
