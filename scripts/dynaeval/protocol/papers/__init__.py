"""The figures that the papers report, under our names for subsets and metrics."""

import csv
from functools import cache
from pathlib import Path

from dynaeval.benchmarks.base import Figure
from dynaeval.benchmarks.choice import DIMENSIONS, TASKS
from dynaeval.config import Config
from dynaeval.dataset import Dataset
from dynaeval.models.base import Entry
from dynaeval.records import Record


class Paper(Record, frozen=True):
    source: str
    second_hand: bool  # taken from public summaries, not from the paper's own tables
    columns: dict[str, Figure]


class Published(Record, frozen=True):
    model: str
    figure: Figure
    printed: str  # with the paper's own digits

    def lies_in(self, low: float, high: float) -> bool:
        """Whether a value that rounds to it does."""
        half_digit = 0.5 * 10 ** -len(self.printed.partition(".")[2])
        return low - half_digit <= float(self.printed) <= high + half_digit


PAPERS = {
    "dynamicvl": Paper(
        "arXiv 2505.21076",
        second_hand=True,
        columns={
            "AVG": ("Overall", "accuracy"),
            **{
                f"{subset} {part}": (subset, f"accuracy_{part}")
                for subset in ("BCA-QA", "CSE-QA")
                for part in ("single", "multi")
            },
            "EA": ("EA", "accuracy"),
            "RCC": ("RCC", "mean"),
            "DTC": ("DTC", "mean"),
            "Referring IoU": ("Referring", "giou"),
        },
    ),
    "choice": Paper(
        "arXiv 2411.18145",
        second_hand=False,
        columns={
            **{dimension: (dimension, "accuracy") for dimension in DIMENSIONS},
            **{task.code: (task.name, "accuracy") for task in TASKS.values()},
        },
    ),
    "dynbench": Paper(
        "arXiv 2603.12746", second_hand=True, columns={"Overall accuracy": ("Overall", "accuracy")}
    ),
}
CLIP_MODELS = ("RemoteCLIP", "GeoRSCLIP")  # the paper gives their SII without VG


@cache
def paper_rows(benchmark: str) -> list[dict[str, str]]:
    return list(csv.DictReader(Path(__file__).with_name(f"{benchmark}.csv").read_text().splitlines()))


def published_figures(benchmark: str, entry: Entry) -> list[Published]:
    """What the benchmark's paper gives for this model. Upper and lower case are the same."""
    found = []
    for row in paper_rows(benchmark) if benchmark in PAPERS else ():
        if (model := row["model"]).lower() == (entry.published_as or entry.name).lower():
            special = {"SII": ("SII", "accuracy_without_vg")} if model in CLIP_MODELS else {}
            columns = PAPERS[benchmark].columns | special
            found += [
                Published(model, columns[key], text) for key, text in row.items() if text and key != "model"
            ]
    return found


def published_runs(config: Config) -> list[tuple[Entry, Dataset]]:
    return [
        (entry, dataset) for entry, dataset in config.runs() if published_figures(dataset.benchmark, entry)
    ]
