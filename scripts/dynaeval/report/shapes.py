"""Which figures stand in which table, and under which heading."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from dynaeval.benchmarks.choice import DIMENSIONS, TASKS
from dynaeval.benchmarks.dynamicvl import CRITERIA, FIVE_ACCURACIES
from dynaeval.benchmarks.dynbench import SUBSETS
from dynaeval.scoring.metrics import is_grade

METRIC_NAMES = {
    "accuracy_single": "single",
    "accuracy_multi": "multi",
    "accuracy_circular": "circular",
    "giou": "gIoU",
    "ciou": "cIoU",
    "oa": "OA",
    "iou_change": "change IoU",
    "miou": "mIoU",
    "sek": "SeK",
    "j": "J",
    "f": "F",
    "jf": "J&F",
    "f_davis": "F (DAVIS)",
    "periods_right": "periods right",
    "rate_error": "rate error",
}
CHANGE = ("oa", "iou_change", "miou", "kappa", "sek", "precision", "recall")
RATES = ("periods_right", "rate_error")
RES = "referring_expression_segmentation"


@dataclass(frozen=True)
class Heading:
    subset: str
    metric: str
    label: str
    group: str = ""

    def __str__(self) -> str:
        return f"{self.group} {self.label}".strip()


@dataclass(frozen=True)
class Shape:
    tables: Mapping[str, tuple[str, Sequence[Heading]]]  # by file name: what it holds, and its columns
    tasks: Sequence[Heading]  # the heat map's columns
    abilities: Sequence[Heading]  # the radar's spokes
    short: Sequence[Heading] = ()  # for headline figures, where subset and metric would be too long


def under(subset: str, *metrics: str) -> list[Heading]:
    """The metrics under their subset's name."""
    return [Heading(subset, metric, METRIC_NAMES.get(metric, metric), subset) for metric in metrics]


def across(subsets: Sequence[str], metric: str, group: str = "") -> list[Heading]:
    return [Heading(subset, metric, subset, group) for subset in subsets]


def dynamicvl(found: Sequence[Heading]) -> Shape:
    five = [heading for figure in FIVE_ACCURACIES for heading in under(*figure)]
    means = [heading for heading in found if heading.metric.partition("@")[0] == "mean"]
    judged = [
        heading
        for subset, codes in CRITERIA.items()
        for heading in (*under(subset, *codes), *(mean for mean in means if mean.subset == subset))
    ]
    changes = ("SCD-Adjacent", "SCD-Endpoints")
    tables = {
        "accuracy": ("accuracy", [Heading("Overall", "accuracy", "AVG"), *five]),
        "judged": ("written answers", judged),
        "rates": ("periods and rates in the reports", [one for one in found if one.metric in RATES]),
        "masks": ("referring change masks", under("Referring", "giou", "ciou", *CHANGE)),
        "changes": ("semantic change maps", [one for subset in changes for one in under(subset, *CHANGE)]),
    }
    graded = across(list(CRITERIA), "mean", "judged")
    abilities = [*five, *graded, *under("Referring", "giou")]
    return Shape(tables, [*abilities, *across(changes, "sek", "SeK")], abilities)


def choice(found: Sequence[Heading]) -> Shape:
    def level(name: str) -> list[Heading]:
        tasks = [task for task in TASKS.values() if task.folder.startswith(name) and task.name != RES]
        return [Heading(task.name, "accuracy", task.code, task.dimension) for task in tasks]

    dimensions = [
        Heading(code, "accuracy", code, folder.partition("/")[0].title())
        for code, folder in DIMENSIONS.items()
    ]
    masks = [Heading(RES, metric, METRIC_NAMES[metric], "RES") for metric in ("giou", "ciou")]
    tables = {
        "dimensions": ("accuracy by dimension", [*dimensions, *across(["Overall"], "accuracy")]),
        "perception": ("perception tasks", [*level("perception"), *masks]),
        "reasoning": ("reasoning tasks", level("reasoning")),
    }
    tasks, abilities = (
        [*level("perception"), *level("reasoning"), masks[0]],
        across([*DIMENSIONS], "accuracy"),
    )
    return Shape(tables, tasks, abilities, [*across(["Overall"], "accuracy"), *abilities, *tasks])


def dynbench(found: Sequence[Heading]) -> Shape:
    subsets = (*SUBSETS, "Overall")
    masks = [heading for subset in subsets for heading in under(subset, "j", "f", "jf")]
    tables = {
        "questions": ("accuracy", across(subsets, "accuracy")),
        "masks": ("masks", [*masks, *under("Overall", "f_davis")]),
    }
    tasks = [*across(SUBSETS, "accuracy", "questions"), *across(SUBSETS, "jf", "J&F")]
    return Shape(tables, tasks, tasks)


def generic(found: Sequence[Heading]) -> Shape:
    """For any other benchmark: every figure that it has, by kind."""
    accuracy = [one for one in found if one.metric.startswith("accuracy")]
    judged = [one for one in found if is_grade(one.metric) or one.metric in RATES]
    masks = [one for one in found if one not in {*accuracy, *judged}]
    tables = {
        "accuracy": ("accuracy", accuracy),
        "judged": ("written answers", judged),
        "masks": ("masks", masks),
    }
    main = ("accuracy", "mean", "giou", "jf", "sek")
    tasks = [
        Heading(one.subset, one.metric, str(one)) for one in found if one.metric.partition("@")[0] in main
    ]
    tasks = [one for one in tasks if one.subset != "Overall"] or tasks
    return Shape(tables, tasks, tasks)


SHAPES: dict[str, Callable[[Sequence[Heading]], Shape]] = {
    "dynamicvl": dynamicvl,
    "choice": choice,
    "dynbench": dynbench,
}
