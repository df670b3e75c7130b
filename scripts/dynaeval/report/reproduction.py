"""A paper's scores beside a run's, under the release's reading rule and under ours."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from dynaeval.benchmarks.common.release import PublishedScore
from dynaeval.config import Config
from dynaeval.config.dataset import Dataset
from dynaeval.config.rows import ModelRow, Row, model_rows
from dynaeval.inference.requests import RequestBuilder
from dynaeval.media.video import DEFAULT_FRAMES
from dynaeval.models.families import family_of
from dynaeval.records import Item, Key, Kind, MetricKey
from dynaeval.report.results import Column, Results
from dynaeval.scoring.summary import Parts, measured, parts_by_metric, row_of
from dynaeval.settings import Effect
from dynaeval.storage.results import read_replies, read_scores

ENDINGS = ("", "_ci_low", "_ci_high", "_holds_published")
HEADER = (
    *("model", "published_as", *Column._fields, "published"),
    *(f"{rule}{ending}" for rule in ("their_rule", "our_rule") for ending in ENDINGS),
    *("n", "differences", "source", "notes"),
)


def differences(config: Config, row: Row, dataset: Dataset, kind: Kind) -> list[str]:
    """Where the run departs from the release."""
    release, is_published = dataset.reader.release, config.protocol == "published"
    facts: dict[str, object] = {
        "generated demo data": dataset.generate,
        "data from `path`, not the download": dataset.path,
        f"the {dataset.split} split": dataset.split != "test",
        f"a sample of {dataset.limit} of each subset": dataset.limit,
        "imported predictions, whose prompts are unknown": not isinstance(row, ModelRow),
    }
    if isinstance(row, ModelRow):
        frames = RequestBuilder(row, dataset, config.protocol).frames("choice")
        facts["our prompts and token limits"] = row.model.is_chat and not is_published
        facts[f"at most {frames or DEFAULT_FRAMES} frames, where the release sends all"] = (
            release.sends_every_frame and frames != "all"
        )
    facts |= dict.fromkeys(
        release.differences(kind, row.model.is_chat if isinstance(row, ModelRow) else None), True
    )
    # Every setting that can change a reply is reported, so a new one cannot go unmentioned.
    for name, value in row.without(Effect.RUNNING, Effect.MODEL).items() if isinstance(row, ModelRow) else ():
        shown = f" to {value}" if type(value) is int else ""  # a text may be long
        facts[f"sets {name}{shown}"] = name not in ("frames", "prompts")
    if kind == "text":
        is_theirs = any(
            first.model.model.startswith(release.judge) for first in model_rows(config.judges[:1])
        )
        facts["our judge's prompt"] = is_theirs and not is_published
        facts[f"not judged by {release.judge} in this run"] = not is_theirs
    return [fact for fact, holds in facts.items() if holds]


def rule_cells(
    key: MetricKey, parts: Mapping[MetricKey, Parts], published: PublishedScore
) -> tuple[object, ...]:
    row = row_of(key, parts[key]) if key in parts else None
    if row is None or row.ci_low is None or row.ci_high is None:
        return (None,) * 4
    return row.value, row.ci_low, row.ci_high, published.lies_in(row.ci_low, row.ci_high)


def reproduce(
    results: Results, row: Row, dataset: Dataset, items: Mapping[Key, Item]
) -> Iterator[tuple[object, ...]]:
    """A line of `HEADER` for each published score that the run measured too."""
    benchmark, name = dataset.reader, row.published_as or row.name
    family = row.model.family if isinstance(row, ModelRow) else family_of(name)
    replies, scores, reread = read_replies(row.name, dataset.name), read_scores(row.name, dataset.name), []
    for score in scores:
        right = benchmark.release.is_right(items[score.key], replies[score.key].text, family.name)
        if right is not None:
            # A missing reply is wrong, even where a release's rule would pass an empty one.
            value = float(right and score.outcome != "failed")
            reread.append(replace(score, values=dict.fromkeys(score.values, value)))
    ours, theirs = (parts_by_metric(read, benchmark, all_stand_ins=True) for read in (scores, reread))
    for published in benchmark.release.published_scores(name):
        if (key := published.key) in ours:
            column, (_, behind) = Column(dataset.name, *key), ours[key][0]
            yield (
                *(row.name, published.model, *column, published.printed),
                *rule_cells(key, theirs, published),
                *rule_cells(key, ours, published),
                sum(len(measured(*part)[1]) for part in ours[key]),
                "; ".join(differences(results.config, row, dataset, behind[0].item_kind)),
                benchmark.release.paper,
                "; ".join(results.notes(row.name, [column])),
            )
