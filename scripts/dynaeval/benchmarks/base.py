"""The benchmark interface: files to items, the saved-output form, and how scores roll up."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from dynaeval.benchmarks.saved import SavedFolder
from dynaeval.errors import Problems, UserError
from dynaeval.media.checks import check_inside
from dynaeval.records import Item, Reply

Figure = tuple[str, str]  # subset, metric


@dataclass(frozen=True)
class Rollup:
    """A figure made of others. It has no row unless all of its parts have one."""

    subset: str
    metric: str
    parts: tuple[Figure, ...] = ()  # by default, every subset that has the metric
    pooled: bool = False  # over all the parts' items together; else the plain mean of the parts
    instead_of: str = ""  # given only where this metric of the subset is not


class Benchmark(ABC):
    title: ClassVar[str]
    subsets: ClassVar[tuple[str, ...]] = ()  # empty if the data names its own
    splits: ClassVar[tuple[str, ...]] = ("test",)
    saved_form: ClassVar[str]  # for messages
    written: ClassVar[tuple[str, ...] | None] = ()  # the subsets that need a judge; None if any may
    rollups: ClassVar[tuple[Rollup, ...]] = ()
    headlines: ClassVar[tuple[Figure, ...]] = ()  # the columns of main.csv

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed  # for a benchmark that makes its own questions

    def watched(self, path: Path) -> list[Path]:
        """The files and folders whose change makes the items stale."""
        return [path]

    def file_of(self, subset: str) -> str:
        """Where a subset's records are, for messages."""
        return f"subset {subset}"

    def items(self, path: Path, split: str, subsets: Sequence[str], problems: Problems) -> list[Item]:
        """What `read` gives, with the checks that all benchmarks share."""
        if split not in self.splits:
            raise UserError(f"{self.title} has no split `{split}`; it has {', '.join(self.splits)}")
        items = list(self.read(path, split, list(dict.fromkeys(subsets)), problems))
        for (subset, repeated), count in Counter((item.subset, item.id) for item in items).items():
            if count > 1:
                problems.add(f"{path}, {self.file_of(subset)}: {count} items have the id {repeated!r}")
        if not items and not problems.found:
            raise UserError(f"{path}: holds no items")
        check_inside(path, items, problems)
        return items

    @abstractmethod
    def read(self, path: Path, split: str, subsets: Sequence[str], problems: Problems) -> Iterable[Item]:
        """The items of `subsets`, or of all that are there if it is empty. Bad ones go to `problems`."""

    @abstractmethod
    def read_saved(self, saved: SavedFolder, items: Sequence[Item]) -> Iterator[Reply]:
        """A reply for each item that has one."""

    @abstractmethod
    def write_saved(self, folder: Path, answered: Sequence[tuple[Item, Reply]]) -> None:
        """The inverse of `read_saved`."""
