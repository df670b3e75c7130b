"""The interface of a benchmark. All that is known of one lies in its folder, behind these members."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from dynaeval.benchmarks.common.download import Download
from dynaeval.benchmarks.common.release import Release
from dynaeval.benchmarks.common.saved import SavedFolder, read_lines_and_images, write_lines_and_images
from dynaeval.benchmarks.common.tables import TableLayout, tables_by_kind
from dynaeval.benchmarks.drawing.settings import Generate
from dynaeval.errors import Problems, UserError
from dynaeval.media.checks import check_inside
from dynaeval.records import Item, MaskItem, MetricKey, Reply
from dynaeval.scoring.scheme import Scheme


class Benchmark(Scheme, ABC):
    title: ClassVar[str]
    splits: ClassVar[tuple[str, ...]] = ("test",)
    text_subsets: ClassVar[tuple[str, ...] | None] = ()  # the subsets that need a judge; None if any may
    headlines: ClassVar[tuple[MetricKey, ...]] = ()  # the columns of main.csv
    templates: ClassVar[Mapping[str, str]] = {}  # prompts that its items name, beside the general ones
    download: ClassVar[Download | None] = None
    release: ClassVar[Release] = Release()  # by default it has none
    saved_form: ClassVar[str] = "<subset>.jsonl with id and response, or masks as <id>.png"  # for messages

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed  # for a benchmark that makes its own questions

    @abstractmethod
    def read(self, path: Path, split: str, subsets: Sequence[str], problems: Problems) -> Iterable[Item]:
        """The items of `subsets`, or of all that are there if it is empty. Bad ones go to `problems`."""

    def items(self, path: Path, split: str, subsets: Sequence[str], problems: Problems) -> list[Item]:
        """What `read` gives, with the checks that all benchmarks share."""
        if split not in self.splits:
            raise UserError(f"{self.title} has no split `{split}`; it has {', '.join(self.splits)}")
        items = list(self.read(path, split, list(dict.fromkeys(subsets)), problems))
        for (subset, repeated), count in Counter(item.key for item in items).items():
            if count > 1:
                problems.add(f"{path}, {self.file_of(subset)}: {count} items have the id {repeated!r}")
        if not items and not problems.found:
            raise UserError(f"{path}: holds no items")
        check_inside(path, items, problems)
        return items

    def watched(self, path: Path) -> list[Path]:
        """The files and folders whose change makes the items stale."""
        return [path]

    def file_of(self, subset: str) -> str:
        """Where a subset's records are, for messages."""
        return f"subset {subset}"

    def object_name(self, item: MaskItem) -> str:
        """What an aid may call the object of a mask task, without giving away what it does."""
        return ""

    def read_saved(self, saved: SavedFolder, items: Sequence[Item]) -> Iterator[Reply]:
        """A reply for each item that has one."""
        return read_lines_and_images(saved, items)

    def write_saved(self, folder: Path, answered: Sequence[tuple[Item, Reply]]) -> None:
        """The inverse of `read_saved`."""
        write_lines_and_images(folder, answered)

    def tables(self, found: Sequence[MetricKey]) -> TableLayout:
        """The paper's tables. `found` holds every score that some model has."""
        return tables_by_kind(self, found)

    def generate(self, folder: Path, size: Generate, split: str) -> None:
        """Draw demo data into `folder`. Each split of a seed has pictures of its own."""
        raise UserError(f"generate: {self.title} has no generator; give the dataset a `path`")
