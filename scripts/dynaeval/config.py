"""The whole config, checked before any job starts."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationError, model_validator

from dynaeval.dataset import Dataset
from dynaeval.errors import Problems
from dynaeval.models import BACKENDS, backend_class
from dynaeval.models.base import Entry, Model
from dynaeval.prompts.templates import JUDGE_TEMPLATES, TEMPLATES_UNDER_ANY_PROTOCOL
from dynaeval.protocol.sources import source_files
from dynaeval.records import Caveat
from dynaeval.settings import NAME_PATTERN, Settings, one_of

Protocol = Literal["default", "published"]
Block = TypeVar("Block", bound=Settings)


def _as_its_backend(block: Any) -> Any:
    if not isinstance(block, dict):
        return block
    if "backend" not in block:
        raise ValueError(f"needs a `backend`: one of {', '.join(BACKENDS)}")
    one_of(block["backend"], BACKENDS, "backend")
    return backend_class(block["backend"]).model_validate(block)


def _as_list(names: Any) -> Any:
    return names if isinstance(names, list) else [name.strip() for name in str(names).split(",")]


AnyEntry = Annotated[SerializeAsAny[Entry], BeforeValidator(_as_its_backend)]
AnyModel = Annotated[Model, BeforeValidator(_as_its_backend)]


class Config(Settings):
    datasets: list[Dataset] = Field(min_length=1, description="What to evaluate on.")
    models: list[AnyEntry] = Field(min_length=1, description="What to evaluate.")
    judges: list[AnyEntry] = Field([], description="Models that grade the written answers.")
    matcher: str | None = Field(
        None, description="A judge's name: it reads the replies that the rules cannot."
    )
    protocol: Protocol = Field(
        "default", description="`published` follows each release's prompts, frames and token limits."
    )
    only: Annotated[list[str], BeforeValidator(_as_list)] = Field(
        [], description="Run only these models, datasets or benchmarks: `--config only=a,b`."
    )

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for block in ("datasets", "models", "judges"):
            # Folders on macOS and Windows ignore case.
            for name, count in Counter(one.name.lower() for one in getattr(self, block)).items():
                if count > 1:
                    raise ValueError(f"{count} {block} are named `{name}`")
        datasets = [dataset.name for dataset in self.datasets]
        for entry in self.models + self.judges:
            for name in entry.named_datasets():
                one_of(name, datasets, f"dataset for {entry.name}:")
        splits = {dataset.name: dataset.split for dataset in self.datasets}
        for entry in self.models:
            if (name := getattr(entry, "train", None)) and splits[name] != "train":
                raise ValueError(f"{entry.name}: train: the dataset {name} needs `split: train`")
        known = [*(model.name for model in self.models), *datasets, *(one.benchmark for one in self.datasets)]
        for name in self.only:
            one_of(name, known, "name in `only`:")
        if not self.runs():
            raise ValueError("no model is left to run on any dataset; see `only` and each model's `datasets`")
        return self

    @model_validator(mode="after")
    def _no_setting_is_ignored(self) -> Self:
        if self.matcher:
            one_of(self.matcher, [judge.name for judge in self.judges if isinstance(judge, Model)], "matcher")
        for judge in (judge for judge in self.judges if isinstance(judge, Model)):
            if unused := judge.altered_by() or sorted(judge.prompts.keys() - JUDGE_TEMPLATES):
                raise ValueError(f"judges: {judge.name}: `{unused[0]}` does not apply to a judge")
        for model in (model for model in self.models if isinstance(model, Model)):
            if unused := sorted(model.prompts.keys() & JUDGE_TEMPLATES):
                raise ValueError(
                    f"models: {model.name}: `prompts: {unused[0]}` belongs on a judge or a dataset"
                )
        for entry, dataset in self.runs():
            owners: list[Entry | Dataset] = [entry, dataset, *self.judges]
            for owner in owners if self.release_files(dataset) else ():
                if unused := sorted(getattr(owner, "prompts", {}).keys() - TEMPLATES_UNDER_ANY_PROTOCOL):
                    raise ValueError(
                        f"{owner.name}: `protocol: published` would ignore `prompts: {unused[0]}`"
                    )
            if isinstance(entry, Model) and entry.aids and self.protocol == "published":
                raise ValueError(f"models: {entry.name}: no release has prompts for `aids`; drop `protocol`")
        return self

    def judge_on(self, judge: Entry, dataset: Dataset) -> Entry:
        """With the dataset's templates for judges beneath its own."""
        if not isinstance(judge, Model):
            return judge
        shared = {name: text for name, text in dataset.prompts.items() if name in JUDGE_TEMPLATES}
        return judge.model_copy(update={"prompts": shared | judge.prompts})

    def caveats_on(self, dataset: Dataset) -> list[Caveat]:
        """What holds for every model's scores on it."""
        texts = {
            "demo on generated data": dataset.generate,
            f"a sample of at most {dataset.limit} of each subset's items": dataset.limit,
        }
        return [Caveat(text) for text, holds in texts.items() if holds]

    def release_files(self, dataset: Dataset) -> list[Path]:
        """The files that hold the release's prompts, if those are to be used."""
        return source_files(dataset.benchmark) if self.protocol == "published" else []

    def runs(self) -> list[tuple[Entry, Dataset]]:
        """Each model with each dataset that it is to be scored on."""
        models = [model for model in self.models if model.name in self.only] or self.models
        datasets = [one for one in self.datasets if {one.name, one.benchmark} & {*self.only}] or self.datasets
        return [(model, dataset) for model in models for dataset in datasets if model.covers(dataset.name)]


def _place(raw: Any, location: tuple[int | str, ...]) -> str:
    """`models: qwen: frames`, using the name that the user gave a block where pydantic gives its index."""
    steps = []
    for step in location:
        if isinstance(raw, list) and isinstance(step, int):
            raw = raw[step]
            steps.append(str(raw.get("name", step + 1) if isinstance(raw, dict) else step + 1))
        elif isinstance(raw, dict):
            raw = raw.get(step)
            steps.append(str(step))
    return ": ".join(steps)


def parse_settings(shape: type[Block], raw: dict[str, Any], source: str) -> Block:
    problems = Problems()
    try:
        return shape.model_validate(raw)
    except ValidationError as error:
        for fault in error.errors():
            message = fault["msg"].removeprefix("Value error, ")
            if NAME_PATTERN in message:
                message = "a name may hold letters, digits and . _ + - only"
            problems.add(": ".join(filter(None, [source, _place(raw, fault["loc"]), message])))
    raise problems.as_error()
