"""Have the matcher read the replies that the rules cannot."""

from dynaeval.config import AnyModel
from dynaeval.files import write_records
from dynaeval.judging.matcher import matched_replies
from dynaeval.layout import run_file
from dynaeval.prompts.templates import TEMPLATES
from dynaeval.records import ChoiceItem
from dynaeval.store import Answered, read_items, read_replies


def run(matcher: AnyModel, model: str, dataset: str) -> None:
    items = [item for item in read_items(dataset) if isinstance(item, ChoiceItem)]
    template = (TEMPLATES | matcher.prompts)["matcher"]
    matched = matched_replies(matcher, template, items, read_replies(model, dataset))
    write_records(
        run_file("matches", model, dataset), (Answered(item.subset, reply) for item, reply in matched)
    )
