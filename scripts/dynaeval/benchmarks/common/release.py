"""The interface of a benchmark's release, for `protocol: published` and reproduction.csv."""

import csv
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple

from dynaeval.benchmarks.common.source_files import SourceFile
from dynaeval.records import ChoiceItem, Clip, Item, Kind, MetricKey, Part, Picture, Reply, Score, TextItem

Values = dict[str, float | None]  # an item's score, by metric


class ModelTraits(NamedTuple):
    """What a release's protocol may depend on."""

    family: str
    thinking_tokens: int = 0
    makes_masks: bool = False
    is_api: bool = False
    is_chat: bool | None = None  # None for saved predictions


class Prompt(NamedTuple):
    """A release's form of a request. What it leaves out stays ours."""

    context: tuple[Part, ...] | None = None
    text: str | None = None
    max_new_tokens: int | None = None
    system: str = ""
    max_pixels: int | None = None
    jpeg_quality: int | None = None


class PublishedScore(NamedTuple):
    model: str
    key: MetricKey
    printed: str  # with the paper's own digits

    def lies_in(self, low: float, high: float) -> bool:
        """Whether some value that rounds to the printed one is in this interval."""
        half_digit = 0.5 * 10 ** -len(self.printed.partition(".")[2])
        return low - half_digit <= float(self.printed) <= high + half_digit


class Release:
    """A benchmark's own way of asking and of reading replies, and the scores that its paper reports."""

    files: ClassVar[tuple[SourceFile, ...]] = ()  # those that hold its prompts
    sends_every_frame: ClassVar[bool] = False
    judge: ClassVar[str] = ""  # the model that it grades with
    judge_tokens: ClassVar[int] = 0
    paper: ClassVar[str] = ""  # where `published_file` comes from
    published_file: ClassVar[Path | None] = None  # a CSV file, with a row for each `model`
    columns: ClassVar[Mapping[str, MetricKey]] = {}  # what its other columns hold

    def frame_positions(self, count: int, family: str) -> tuple[int, ...]:
        """Where it sends every frame: those that are left after the family's processor has resampled them."""
        return tuple(range(count))

    def frame_rate(self, family: str) -> float | None:
        """The rate that the family is told, whatever the true one."""
        return None

    def prompt(self, item: Item, media: tuple[Picture | Clip, ...], model: ModelTraits) -> Prompt | None:
        """None where the release asks no such thing."""
        return None

    def judge_prompt(self, item: TextItem, answer: str) -> str | None:
        """It must ask for each grade as `<tag>4</tag>`."""
        return None

    def is_right(self, item: Item, text: str, family: str) -> bool | None:
        """By the release's rule, faults included. None where it has no rule for the item."""
        return None

    def rescore(self, item: Item, reply: Reply, ours: Score, model: ModelTraits) -> Values | None:
        """The item's score by the release's rule. None where the release does not count the item."""
        if (right := self.is_right(item, reply.text, model.family)) is None:
            return None
        # A missing reply is wrong, even where a release's rule would pass an empty one.
        return dict.fromkeys(ours.values, float(right and ours.outcome != "failed"))

    def differences(self, kinds: Collection[Kind], model: ModelTraits) -> list[str]:
        """What no run can do as the release did, for a score over these kinds of item."""
        return []

    def published_scores(self, name: str) -> list[PublishedScore]:
        rows = csv.DictReader(self.published_file.read_text().splitlines()) if self.published_file else ()
        return [
            PublishedScore(row["model"], self.columns[column], printed)
            for row in rows
            if row["model"].lower() == name.lower()
            for column, printed in row.items()
            if printed and column != "model"
        ]


def options_as_released(item: ChoiceItem, released: object, separator: str = ". ") -> str:
    """The options as the data lays them out, unless `circular` has moved them."""
    lettered = list(zip(item.letters, item.options, strict=True))
    if isinstance(released, str) and all(
        re.search(rf"\b{letter}\W+{re.escape(option)}(?!\w)", released) for letter, option in lettered
    ):
        return released
    return "\n".join(f"{letter}{separator}{option}" for letter, option in lettered)
