"""A dataset of the config: which benchmark, where its files are, and which of its items to use."""

from collections import defaultdict
from pathlib import Path
from typing import Self

from pydantic import Field, PositiveInt, model_validator

from dynaeval.benchmarks import BENCHMARKS, benchmark_class
from dynaeval.benchmarks.base import Benchmark
from dynaeval.demo.settings import Generate
from dynaeval.downloads.datasets import SOURCES, marker
from dynaeval.errors import Problems
from dynaeval.files import digest
from dynaeval.layout import DATA, RESULTS
from dynaeval.records import Item
from dynaeval.settings import Name, Prompts, Settings, UserPath, one_of


class Dataset(Settings):
    name: Name = Field(description="Its name in tables and folders.")
    benchmark: str = Field(description=f"One of {', '.join(f'`{name}`' for name in BENCHMARKS)}.")
    path: UserPath | None = Field(None, description="Where the data is; without it, it is downloaded.")
    generate: Generate | None = Field(None, description="Draw demo data of this size instead.")
    split: str = Field("test", description="`test`, or for DynamicVL also `train`.")
    subsets: list[str] = Field([], description="The subsets to use; by default all that are there.")
    limit: PositiveInt | None = Field(None, description="Use a seeded sample of this many of each subset.")
    seed: int = Field(0, description="Picks the sample for `limit`, and the options of class folders.")
    bands: tuple[PositiveInt, PositiveInt, PositiveInt] | None = Field(
        None, description="Which bands of its TIFFs are red, green and blue, counted from 1: `[4, 3, 2]`."
    )
    prompts: Prompts = Field({}, description="Templates to replace, by name, for this dataset.")

    @model_validator(mode="after")
    def _fits_its_benchmark(self) -> Self:
        one_of(self.benchmark, BENCHMARKS, "benchmark")
        one_of(self.split, self.reader.splits, "split")
        for subset in self.subsets if self.reader.subsets else ():
            one_of(subset, self.reader.subsets, "subset")
        if self.path and self.generate:
            raise ValueError("give `path` or `generate`, not both")
        if not self.path and self.benchmark not in SOURCES:
            raise ValueError("needs a `path`")
        return self

    @property
    def reader(self) -> Benchmark:
        return benchmark_class(self.benchmark)(self.seed)

    @property
    def root(self) -> Path:
        return self.path or (RESULTS / "demo" / self.name if self.generate else DATA / self.benchmark)

    @property
    def has_written_answers(self) -> bool:
        written = self.reader.written
        return written is None or bool({*written} & {*(self.subsets or written)})

    def needs(self) -> list[Path]:
        """What must be drawn or downloaded first."""
        if self.path:
            return []
        return [self.root if self.generate else marker(self.benchmark, self.split)]

    def watched(self) -> list[Path]:
        """The user's own files. Of a download, those question files that were edited after it arrived."""
        if self.path or self.generate:
            return self.reader.watched(self.path) if self.path else []
        if not (arrived := marker(self.benchmark, self.split)).exists():
            return []
        patterns = [
            f"{name}/{files}"
            for name, files in SOURCES[self.benchmark].folders.items()
            if files.endswith(".json")
        ]
        files = (file for pattern in patterns for file in self.root.glob(pattern))
        return sorted(file for file in files if file.stat().st_mtime > arrived.stat().st_mtime)

    def read(self, problems: Problems) -> list[Item]:
        """The items, with those of one clip or site side by side."""
        items = self._sample(self.reader.items(self.root, self.split, self.subsets, problems))
        return sorted(items, key=lambda item: item.group)

    def _sample(self, items: list[Item]) -> list[Item]:
        """Ranked by a hash of the id, so that a larger `limit` keeps the items of a smaller one."""
        if self.limit is None:
            return items
        pools = defaultdict(list)
        for at, item in enumerate(items):
            pools[item.subset, item.kind].append((digest([self.seed, item.id]), at))
        kept = {at for pool in pools.values() for _, at in sorted(pool)[: self.limit]}
        return [item for at, item in enumerate(items) if at in kept]
