"""The workflow's own files: items, and replies and scores by subset."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, convert

from dynaeval.errors import UserError
from dynaeval.records import Caveat, Item, JudgeCheck, Judgement, Key, Reply, Score, ScoreRow
from dynaeval.storage.files import read_json, read_records, write_json, write_records
from dynaeval.storage.layout import judgements_file, results_path, run_file, subset_file

FORMAT = 1
MANIFEST, SUMMARY = "manifest.json", "summary.json"
LEFT_OUT, OTHER_COUNT = "broken, and left out", "not the known count"


class Manifest(Struct):
    """What a folder of replies or scores holds."""

    format: int
    subsets: list[str]
    about: dict[str, Any]


class Answered(Struct):
    """A line of one shard's replies."""

    subset: str
    reply: Reply

    @property
    def key(self) -> Key:
        return self.subset, self.reply.id


class Flaw(NamedTuple):
    """A line of a dataset's audit."""

    subset: str
    finding: str
    id: str
    detail: str


class Summary(Struct):
    """One model's scores on one dataset."""

    rows: list[ScoreRow]
    checks: list[JudgeCheck]
    caveats: list[Caveat] = []  # those that hold for all its rows


def items_file(dataset: str) -> Path:
    return results_path("items", dataset, "items.jsonl")


def read_items(dataset: str) -> Iterator[Item]:
    return read_records(items_file(dataset), Item)


def flaws_file(dataset: str) -> Path:
    return results_path("items", dataset, "flaws.jsonl")


def data_caveats(dataset: str) -> list[Caveat]:
    """What reading the data showed, which holds for every model."""
    counts = Counter(flaw.finding for flaw in read_records(flaws_file(dataset), Flaw))
    texts = {
        LEFT_OUT: f"broken items or files are left out ({counts[LEFT_OUT]:,}); the audit lists them",
        OTHER_COUNT: "the download does not have the known number of items; see the audit",
    }
    return [Caveat(text) for finding, text in texts.items() if counts[finding]]


def write_by_subset(folder: Path, records: Iterable[tuple[str, object]], about: Mapping[str, Any]) -> None:
    by_subset: dict[str, list[object]] = {}
    for subset, record in records:
        by_subset.setdefault(subset, []).append(record)
    for subset, members in by_subset.items():
        write_records(subset_file(folder, subset), members)
    write_json(folder / MANIFEST, Manifest(FORMAT, list(by_subset), dict(about)))


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).exists():  # it is written last
        raise UserError(f"{folder} is unfinished; delete it to have it made again")
    manifest: Manifest = read_json(folder / MANIFEST, Manifest)
    if manifest.format > FORMAT:
        raise UserError(
            f"{folder}: written in format {manifest.format} by a newer dynaeval; upgrade to read it"
        )
    return manifest


def read_by_subset(folder: Path, shape: Any, subsets: Sequence[str] = ()) -> Iterator[tuple[str, Any]]:
    for subset in subsets or read_manifest(folder).subsets:
        if not (file := subset_file(folder, subset)).exists():
            raise UserError(f"{file} is gone; delete {folder} to have it made again")
        yield from ((subset, record) for record in read_records(file, shape))


def read_replies(model: str, dataset: str) -> dict[Key, Reply]:
    replies = read_by_subset(results_path("replies", model, dataset), Reply)
    return {(subset, reply.id): reply for subset, reply in replies}


def read_imported_caveats(model: str, dataset: str) -> list[Caveat]:
    about = read_manifest(results_path("replies", model, dataset)).about
    return convert(about.get("caveats", []), list[Caveat])


def read_matched_replies(model: str, dataset: str, has_matcher: bool) -> dict[Key, Reply]:
    """The replies, with what the matcher read in them."""
    lines = read_records(run_file("matches", model, dataset), Answered) if has_matcher else ()
    return read_replies(model, dataset) | {line.key: line.reply for line in lines}


def read_scores(model: str, dataset: str) -> list[Score]:
    return [score for _, score in read_by_subset(results_path("scores", model, dataset), Score)]


def read_judgements(judge: str, model: str, dataset: str) -> list[Judgement]:
    return list(read_records(judgements_file(judge, model, dataset), Judgement))


def write_answered(path: Path, pairs: Iterable[tuple[Item, Reply]]) -> None:
    write_records(path, (Answered(item.subset, reply) for item, reply in pairs))


def read_summary(model: str, dataset: str) -> Summary:
    return read_json(results_path("scores", model, dataset, SUMMARY), Summary)


def baselines_file(dataset: str) -> Path:
    return results_path("audit", f"{dataset}.baselines.json")


def read_baselines(dataset: str) -> dict[str, list[ScoreRow]]:
    return read_json(baselines_file(dataset), dict[str, list[ScoreRow]])
