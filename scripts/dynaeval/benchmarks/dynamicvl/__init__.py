"""DynamicVL: years of aerial images of cities."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dynaeval.benchmarks.base import Benchmark
from dynaeval.benchmarks.common.download import Download
from dynaeval.benchmarks.common.fields import find_root, records_of
from dynaeval.benchmarks.common.saved import SavedFolder, read_lines_and_images
from dynaeval.benchmarks.common.tables import TableLayout
from dynaeval.benchmarks.drawing.settings import Generate
from dynaeval.benchmarks.dynamicvl.reader import CRITERIA_BY_SUBSET, FILE_STEMS, READERS
from dynaeval.benchmarks.dynamicvl.release import DynamicVLRelease
from dynaeval.benchmarks.dynamicvl.tables import FIVE_ACCURACIES, paper_tables
from dynaeval.benchmarks.dynamicvl.templates import CRITERIA, PROMPTS
from dynaeval.errors import Problems, UserError
from dynaeval.records import Item, MetricKey, Reply
from dynaeval.scoring.metrics import Metric
from dynaeval.scoring.scheme import Rollup


class DynamicVL(Benchmark):
    title = "DynamicVL"
    subsets = tuple(FILE_STEMS)
    splits = ("test", "train")
    text_subsets = tuple(CRITERIA_BY_SUBSET)
    templates, criteria = PROMPTS, CRITERIA
    download = Download(
        "weihao1115/dvl_suite", {"test": "*.json", "train": "*.json"}, "38066bd0", by_split=True
    )
    release = DynamicVLRelease()
    metrics = (Metric("accuracy_single", "single", "accuracy"), Metric("accuracy_multi", "multi", "accuracy"))
    rollups = (Rollup("Overall", "accuracy", FIVE_ACCURACIES),)
    headlines = (
        ("Overall", "accuracy"),
        *((subset, "mean") for subset in CRITERIA_BY_SUBSET),
        ("Referring", "giou"),
        ("SCD-Adjacent", "sek"),
    )

    def file_of(self, subset: str) -> str:
        return f"{FILE_STEMS[subset]}.json"

    def folder_of(self, path: Path, split: str) -> Path:
        names = list(map(self.file_of, self.subsets))
        root = find_root(path, *(f"{split}/{name}" for name in names), *names)
        if (root / split).is_dir():
            return root / split
        if root.resolve().name in set(self.splits) - {split}:
            raise UserError(f"{root}: this is not the {split} split; set `split`, or give the right folder")
        return root

    def read(self, path: Path, split: str, subsets: Sequence[str], problems: Problems) -> Iterator[Item]:
        root = self.folder_of(path, split)
        for subset in subsets or self.subsets:
            file, (shape, build) = root / self.file_of(subset), READERS[subset]
            if not subsets and not file.exists():
                continue
            for index, record, whole in records_of(file, shape, problems):
                with problems.at(f"{file}, item {index}"):
                    yield build(root, record, id=f"{file.stem}_{index}", subset=subset, metadata=whole)

    def read_saved(self, saved: SavedFolder, items: Sequence[Item]) -> Iterator[Reply]:
        return read_lines_and_images(saved, items, other_names=FILE_STEMS)

    def tables(self, found: Sequence[MetricKey]) -> TableLayout:
        return paper_tables(found)

    def generate(self, folder: Path, size: Generate, split: str) -> None:
        from dynaeval.benchmarks.dynamicvl.generator import write_dynamicvl

        write_dynamicvl(folder, size, split)
