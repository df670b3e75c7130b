"""Judgements in their saved form: `<subset>.<judge>.jsonl`, beside the replies that they grade."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from dynaeval.benchmarks.common.saved import SavedFolder, SavedReply, matched_by_id, read_saved_lines
from dynaeval.records import Item, Judgement, TextItem
from dynaeval.scoring.reading.verdicts import as_tags, read_judgement
from dynaeval.scoring.scheme import Scheme
from dynaeval.storage.files import write_records
from dynaeval.storage.layout import safe_name, subset_file


def checks_name(subset: str, judge: str) -> str:
    """An export's file of the judge's grades for references, so that a failed check stays marked."""
    return f"dynaeval-checks-{safe_name(f'{subset}.{judge}')}.jsonl"


def saved_judges(saved: SavedFolder, items: Sequence[Item]) -> list[str]:
    """The judges whose files are there."""
    prefixes = {f"{safe_name(item.subset)}." for item in items if item.kind == "text"}
    stems = [name.removesuffix(".jsonl") for name in saved.holders if name.endswith(".jsonl")]
    return sorted(
        {stem.removeprefix(start) for stem in stems for start in prefixes if stem.startswith(start)}
    )


def read_saved_judgements(
    scheme: Scheme, saved: SavedFolder, judge: str, items: Sequence[Item]
) -> Iterator[Judgement]:
    subsets: dict[str, dict[str, TextItem]] = defaultdict(dict)
    for item in items:
        if isinstance(item, TextItem):
            subsets[item.subset][item.id] = item
    for subset, by_id in subsets.items():
        if file := saved.find(f"{safe_name(subset)}.{judge}.jsonl"):
            for reply in matched_by_id(read_saved_lines(file, SavedReply), list(by_id.values()), file):
                raw = Judgement(id=reply.id, subset=subset, text=reply.text)
                yield read_judgement(raw, scheme.criteria_of(by_id[reply.id]), tagged=True)
        if file := saved.find(checks_name(subset, judge)):
            yield from read_saved_lines(file, Judgement)


def write_saved_judgements(scheme: Scheme, folder: Path, judge: str, judgements: Sequence[Judgement]) -> None:
    files: dict[Path, list[object]] = defaultdict(list)
    for judgement in judgements:
        if judgement.graded == "reply":
            record = SavedReply(judgement.id, as_tags(judgement, scheme.criteria))
            files[subset_file(folder, f"{judgement.subset}.{judge}")].append(record)
        else:
            files[folder / checks_name(judgement.subset, judge)].append(judgement)
    for file, records in files.items():
        write_records(file, records)
