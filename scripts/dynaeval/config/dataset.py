"""A dataset of the config: which benchmark, where its files are, and which of its items to use."""

from collections import defaultdict
from pathlib import Path
from typing import Self

from pydantic import Field, PositiveInt, model_validator

from dynaeval.benchmarks import BENCHMARKS, benchmark_class
from dynaeval.benchmarks.base import Benchmark, Task
from dynaeval.benchmarks.common.download import MARKER
from dynaeval.benchmarks.drawing.settings import Generate
from dynaeval.config.templates import Prompts
from dynaeval.errors import Problems
from dynaeval.records import Caveat, Item
from dynaeval.scoring.metrics import USUAL_BAND
from dynaeval.settings import Name, Settings, UserPath, one_of
from dynaeval.storage.files import digest
from dynaeval.storage.layout import DATA, results_path


class Dataset(Settings):
    name: Name = Field(description="Its name in tables and folders.")
    benchmark: str = Field(description=f"One of {', '.join(f'`{name}`' for name in BENCHMARKS)}.")
    path: UserPath | None = Field(None, description="Where the data is; without it, it is downloaded.")
    generate: Generate | None = Field(None, description="Draw demo data of this size instead.")
    split: str = Field("test", description="`test`, or `train` where the benchmark has one.")
    subsets: list[str] = Field([], description="The subsets to use; by default all that are there.")
    task: Task = Field("all", description="`qa` leaves out masks and change maps, and `mask` all else.")
    skip_broken: bool = Field(
        False, description="Leave out the items whose data cannot be read, for all models."
    )
    limit: PositiveInt | None = Field(None, description="Use a seeded sample of this many of each subset.")
    seed: int = Field(0, description="Picks the sample for `limit`, and the options of class folders.")
    bands: tuple[PositiveInt, PositiveInt, PositiveInt] | None = Field(
        None, description="Which bands of its TIFFs are red, green and blue, counted from 1: `[4, 3, 2]`."
    )
    boundary_threshold: int = Field(
        USUAL_BAND, ge=1, le=100, description="For the F of video masks: the boundary's width in pixels."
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
        if not self.path and not self.reader.download:
            raise ValueError("needs a `path`")
        return self

    @property
    def reader(self) -> Benchmark:
        return benchmark_class(self.benchmark)(self.seed, self.task)

    @property
    def root(self) -> Path:
        return self.path or (results_path("demo", self.name) if self.generate else DATA / self.benchmark)

    @property
    def has_written_answers(self) -> bool:
        text = self.reader.text_subsets
        return self.task != "mask" and (text is None or bool({*text} & {*(self.subsets or text)}))

    @property
    def marker(self) -> Path | None:
        """The file that says that its download has arrived, if it is one."""
        download = None if self.path or self.generate else self.reader.download
        return self.root / download.part_for(self.split, self.task != "qa") / MARKER if download else None

    @property
    def with_masks(self) -> Self:
        """All of its items with their masks, whichever are scored."""
        return self.model_copy(update={"task": "all", "subsets": [], "limit": None})

    def watched(self) -> list[Path]:
        """The user's own files. Of a download, those question files that were edited after it arrived."""
        if not (self.marker and self.marker.exists() and (download := self.reader.download)):
            return self.reader.watched(self.path) if self.path else []
        patterns = [f"{name}/{files}" for name, files in download.folders.items() if files.endswith(".json")]
        arrived = self.marker.stat().st_mtime
        return sorted(
            file for pattern in patterns for file in self.root.glob(pattern) if file.stat().st_mtime > arrived
        )

    def caveats(self) -> list[Caveat]:
        """What holds for every model's scores on it."""
        texts = {
            "demo on generated data": self.generate,
            f"a sample of at most {self.limit} of each subset's items": self.limit,
            f"F with a boundary of {self.boundary_threshold} pixels": self.boundary_threshold != USUAL_BAND,
        }
        return [Caveat(text) for text, holds in texts.items() if holds]

    def read_all(self, problems: Problems, needs_media: bool = True) -> list[Item]:
        reader = benchmark_class(self.benchmark)(self.seed, self.task, needs_media)
        return reader.items(self.root, self.split, self.subsets, problems)

    def read(self, problems: Problems) -> list[Item]:
        return self.chosen(self.read_all(problems))

    def chosen(self, items: list[Item]) -> list[Item]:
        """Within `limit`, with those of one clip or site side by side."""
        return sorted(self._sample(items), key=lambda item: item.group)

    def _sample(self, items: list[Item]) -> list[Item]:
        """Ranked by a hash of the id, so that a larger `limit` keeps the items of a smaller one."""
        if self.limit is None:
            return items
        pools = defaultdict(list)
        for index, item in enumerate(items):
            pools[item.subset, item.kind].append((digest([self.seed, item.id]), index))
        kept = {index for pool in pools.values() for _, index in sorted(pool)[: self.limit]}
        return [item for index, item in enumerate(items) if index in kept]
