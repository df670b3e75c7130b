"""A paper's scores beside a run's, under the release's reading rule and under ours."""

from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from dynaeval.benchmarks.common.release import ModelTraits, PublishedScore, Release
from dynaeval.config import Config
from dynaeval.config.dataset import Dataset
from dynaeval.config.rows import ModelRow, Row
from dynaeval.inference.requests import RequestBuilder
from dynaeval.media.limits import MAX_FRAMES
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
    *("n", "their_rule_n", "differences", "source", "notes"),
)


def traits_of(row: Row, dataset: Dataset) -> ModelTraits:
    if isinstance(row, ModelRow):
        return RequestBuilder(row, dataset).traits
    return ModelTraits(family_of(row.published_as or row.name).name)


def frame_differences(
    builder: RequestBuilder, release: Release, kinds: Collection[Kind]
) -> dict[str, object]:
    """For a release that sends every frame, and a run that does not follow it."""
    model, family = builder.model, builder.family.name
    is_resampled = len(release.frame_positions(MAX_FRAMES, family)) < MAX_FRAMES
    ours = "every frame" if model.frames == "all" else f"at most {model.frames or DEFAULT_FRAMES} frames"
    theirs = "resamples them" if is_resampled else "sends all"
    return {
        f"{ours}, where the release {theirs}": not builder.sends_all
        and (is_resampled or model.frames != "all"),
        "masks only on the frames that have truth": "mask" in kinds
        and not (builder.release is release and model.makes_masks),
    }


def judge_differences(config: Config, theirs: str) -> dict[str, object]:
    """A published grade is set beside the first judge's."""
    first = next(iter(config.judges), None)
    if not isinstance(first, ModelRow):
        return {f"saved judgements, which may not be those of {theirs}": first}
    name = first.model.model
    return {
        "our judge's prompt": config.protocol != "published",
        f"judged by {name}, where the release uses {theirs}": not name.rpartition("/")[2].startswith(theirs),
    }


def differences(config: Config, row: Row, dataset: Dataset, kinds: Collection[Kind]) -> list[str]:
    """Where the run departs from the release, for a score over these kinds of item."""
    release = dataset.reader.release
    facts: dict[str, object] = {
        "generated demo data": dataset.generate,
        "data from `path`, not the download": dataset.path,
        f"the {dataset.split} split": dataset.split != "test",
        f"a sample of {dataset.limit} of each subset": dataset.limit,
        f"sets boundary_threshold to {dataset.boundary_threshold}": "mask" in kinds
        and "boundary_threshold" in dataset.as_dict(),
        "imported predictions, whose prompts are unknown": not isinstance(row, ModelRow),
    }
    if isinstance(row, ModelRow):
        facts["our prompts and token limits"] = row.model.is_chat and config.protocol != "published"
        if release.sends_every_frame:
            facts |= frame_differences(RequestBuilder(row, dataset, config.protocol), release, kinds)
    facts |= dict.fromkeys(release.differences(kinds, traits_of(row, dataset)), True)
    # Every setting that can change a reply is reported, so a new one cannot go unmentioned.
    for name, value in row.without(Effect.RUNNING, Effect.MODEL).items() if isinstance(row, ModelRow) else ():
        shown = f" to {value}" if type(value) is int else ""  # a text may be long
        facts[f"sets {name}{shown}"] = name not in ("frames", "prompts")
    if "text" in kinds:
        facts |= judge_differences(config, release.judge)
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
    benchmark, name, traits = dataset.reader, row.published_as or row.name, traits_of(row, dataset)
    replies, scores = read_replies(row.name, dataset.name), read_scores(row.name, dataset.name)
    reread = [
        replace(score, values=values)
        for score in scores
        if (values := benchmark.release.rescore(items[score.key], replies[score.key], score, traits))
    ]
    ours, theirs = (parts_by_metric(read, benchmark, all_stand_ins=True) for read in (scores, reread))
    for published in benchmark.release.published_scores(name):
        if (key := published.key) in ours:
            column = Column(dataset.name, *key)
            kinds = {score.item_kind for _, behind in ours[key] for score in behind}
            yield (
                *(row.name, published.model, *column, published.printed),
                *rule_cells(key, theirs, published),
                *rule_cells(key, ours, published),
                *(sum(len(measured(*part)[1]) for part in rule.get(key, ())) for rule in (ours, theirs)),
                "; ".join(differences(results.config, row, dataset, kinds)),
                benchmark.release.paper,
                "; ".join(results.notes(row.name, [column])),
            )
