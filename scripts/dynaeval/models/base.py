"""The model interface. A back end is its settings and the few methods of `Model`.

The Snakefile imports back ends to check the config, so their modules import heavy libraries only
inside `answer`.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from dynaeval.aids.settings import AidSettings
from dynaeval.checkpoints import Checkpoint
from dynaeval.files import digest, read_json
from dynaeval.layout import CACHE
from dynaeval.models.families import Family, family_of
from dynaeval.prompts.shuffling import has_order
from dynaeval.records import BoxScale, Caveat, Item, Kind, Reply, Request, TextItem
from dynaeval.settings import RUN_ONLY, Name, Prompts, Settings, UserPath

Answer = tuple[Request, Reply]
Answerer = Callable[[Iterator[Request]], Iterator[Answer]]
ALTERATIONS = {
    "is_truth_fed": "given the true masks",
    "blind": "blind: shown no media",
    "shuffle_frames": "shown frames and dates out of order",
}
OPEN_QUESTION = TextItem(id="", subset="", group="", media=(), reference="", criteria=())


class Entry(Settings):
    """A row of the tables: a model to run, or saved predictions."""

    name: Name = Field(description="The row's name in tables and folders.")
    backend: str = Field(description="How it runs.")
    datasets: list[Name] | None = Field(
        None, description="The datasets to run on; by default all.", json_schema_extra=RUN_ONLY
    )
    boxes: BoxScale | None = Field(None, description="The scale of its boxes; by default its family's.")
    published_as: str | None = Field(
        None, description="Its name in the papers' tables, if not `name`.", json_schema_extra=RUN_ONLY
    )

    def covers(self, dataset: str) -> bool:
        return self.datasets is None or dataset in self.datasets

    def named_datasets(self) -> list[str]:
        """Every dataset that its settings name, so that the config can check them."""
        return self.datasets or []

    def notes(self) -> list[str]:
        """What a reader of this row's figures must know."""
        return []

    def caveats(self) -> list[Caveat]:
        """Its `notes`. A row that was shown more or less than the others cannot be the best."""
        return [Caveat(note, comparable=note not in ALTERATIONS.values()) for note in self.notes()]

    def can_judge(self, entry: "Entry") -> bool:
        return True


class Predictions(Entry):
    """Saved outputs. They are not a model: the benchmark reads them."""

    path: UserPath = Field(description="A folder in the benchmark's saved-output form.")

    def can_judge(self, entry: Entry) -> bool:
        """Saved judgements belong to the saved replies that they lie with, and to no others."""
        return isinstance(entry, Predictions) and entry.path.resolve().is_relative_to(self.path.resolve())


class Model(AidSettings, Entry):
    packages: ClassVar[tuple[str, ...]] = ()  # what `answer` imports
    environment: ClassVar[str] = ""  # a file stem in envs/, if it cannot share the workflow's environment
    makes_masks: ClassVar[bool] = False  # a mask request gets masks, where a chat model gives boxes

    model: str = Field(description="A Hugging Face id, a local folder, or the API's name for the model.")
    frames: PositiveInt | Literal["all"] | None = Field(
        None, description="Frames shown of a video, by default 16; and dates of a series, by default all."
    )
    max_pixels: PositiveInt | None = Field(None, description="Larger images are shrunk to this area.")
    max_new_tokens: PositiveInt | dict[Kind, PositiveInt] | None = Field(
        None, description="A fixed limit on the reply, for all items or by kind. Ours is raised as needed."
    )
    system: str = Field("", description="A system prompt.")
    prompts: Prompts = Field({}, description="Templates to replace, by name, for this model.")
    segmenter: str | None = Field(None, description="A SAM 2 checkpoint that turns its boxes into masks.")
    blind: bool = Field(False, description="Withhold the media.")
    shuffle_frames: bool = Field(False, description="Show frames and dates in a seeded wrong order.")
    circular: bool = Field(False, description="Also ask each question in every rotation of its options.")
    shards: PositiveInt = Field(1, description="Jobs to spread each dataset over.")
    max_failed: NonNegativeInt = Field(
        0,
        description="How many of a dataset's items may count as failed, if the model can never take them.",
        json_schema_extra=RUN_ONLY,
    )
    gpus: NonNegativeInt | None = Field(None, description="GPUs for each job.", json_schema_extra=RUN_ONLY)
    threads: PositiveInt | None = Field(None, exclude=True, description="CPU threads for each job.")
    memory_gb: PositiveFloat | None = Field(
        None, exclude=True, description="Memory for each job on a cluster."
    )
    hours: PositiveFloat | None = Field(
        None, exclude=True, description="Time limit for each job on a cluster."
    )
    python: UserPath | None = Field(
        None, description="An interpreter that has this back end's packages.", json_schema_extra=RUN_ONLY
    )

    @model_validator(mode="after")
    def _is_shown_something_sensible(self) -> Self:
        if self.altered_by() and not self.can_answer(OPEN_QUESTION):
            raise ValueError(f"`{self.altered_by()[0]}` needs a chat model, which `{self.backend}` is not")
        if self.blind and (self.needs_hints or self.shuffle_frames):
            raise ValueError(
                "`blind` shows no media, so it goes with no `shuffle_frames` and no aid but `cot`"
            )
        if self.shuffle_frames and self.uses_masks:
            raise ValueError("`shuffle_frames` goes with no masks and no map: they follow the true order")
        if self.segments_for_aids and (self.makes_masks or not self.segmenter):
            other = "" if self.makes_masks else "name a `segmenter`, or "
            raise ValueError(f"its aids need masks: {other}set `masks_from: truth`")
        if self.backend == "sa2va" and "masks" in self.aids and self.frames not in (1, 2):
            raise ValueError("`masks` doubles the frames, and Sa2VA reads 5: use `masks_only` or `frames: 2`")
        return self

    def altered_by(self) -> list[str]:
        """The settings that make its requests differ from a plain model's."""
        return [name for name in ("aids", "blind", "shuffle_frames") if getattr(self, name)]

    def notes(self) -> list[str]:
        return [note for setting, note in ALTERATIONS.items() if getattr(self, setting)]

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Everything outside a request that can change its reply. It keys the cache, so it loads nothing."""

    def public_identity(self) -> dict[str, Any]:
        """`identity`, as it may be written to a file."""
        return self.identity()

    @property
    def set_aside_folder(self) -> Path:
        """Where `dynaeval refresh` keeps its replies. Unlike `identity`, this needs no weights."""
        return CACHE / "set-aside" / digest([self.backend, self.model])

    @property
    def family(self) -> Family:
        return family_of(self.model)

    @abstractmethod
    def answer(self, requests: Iterator[Request]) -> Iterator[Answer]:
        """Load the model and yield each reply as soon as it exists, in any order.

        Requests with the same context arrive side by side. For one that the model can never take,
        yield a reply with the status `failed`. In an outage, yield those in hand and raise `Unanswered`.
        """

    @contextmanager
    def loaded(self) -> Iterator[Answerer]:
        """`answer`, for several rounds of requests. Override it where loading the model takes time."""
        yield self.answer

    def limit_is_set(self, kind: Kind) -> bool:
        """Whether the user chose the token limit for this kind of item. Such a limit is never raised."""
        limits = self.max_new_tokens
        is_given = kind in limits if isinstance(limits, dict) else limits is not None
        return is_given or (kind == "choice" and "cot_tokens" in self.as_dict())

    def check_weights(self) -> None:
        """Called when a run starts, for a back end whose weights can change while its settings do not."""

    def confirm_weights(self, requests: Iterable[Request], cached: Callable[[Request], Reply | None]) -> None:
        """Called in a job, before the cache is filled. Like `check_weights`, it may change `identity()`."""

    def reread(self, reply: Reply) -> Reply | None:
        """A reply that 0.1.0 cached, by today's rules; or None if it must be asked again."""
        return reply

    def outside_state(self) -> object:
        """What its replies depend on besides its settings and files. A change reruns its jobs."""
        return None

    def can_answer(self, item: Item) -> bool:
        return item.kind in ("choice", "text", "box") or (item.kind == "mask" and bool(self.segmenter))

    def attempts(self, item: Item) -> bool:
        """What it can answer, less the regions that it was told, cannot see, or sees at the wrong time."""
        if item.kind == "mask" and (self.is_truth_fed or self.blind):
            return False
        if item.kind in ("box", "mask") and self.shuffle_frames and has_order(item):
            return False
        return self.can_answer(item)

    def checkpoints(self) -> list[Checkpoint]:
        """What to download first, and to watch for changes."""
        return []

    def pins(self) -> list[str]:
        """The files that say that its downloads have arrived."""
        return [str(checkpoint.pin) for checkpoint in self.checkpoints() if not checkpoint.is_local]

    def needs(self) -> list[str]:
        """Files that other rules must make before this model runs."""
        return self.pins()

    @property
    def has_weights(self) -> bool:
        """False until they are fetched or trained. Their version is part of `identity`."""
        return all(Path(file).exists() for file in self.needs())

    def problems(self) -> list[str]:
        """Missing packages or keys, as the interpreter that runs this model sees them."""
        return [f"the package {name} is not installed" for name in self.packages if not find_spec(name)]

    def cost(self, reply: Reply) -> float | None:
        """Worked out after the cache, so that a corrected price asks nothing again."""
        return None


class LocalModel(Model):
    """A model whose weights are loaded by the job."""

    revision: str | None = Field(None, description="A branch, tag or commit on the Hugging Face Hub.")
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = Field(
        "auto", description="`auto` picks the fastest that suits the hardware."
    )
    trust_remote_code: bool = Field(False, description="Allow the checkpoint's own Python code to run.")

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.model, self.revision)

    @property
    def family(self) -> Family:
        """A fine-tune's name may say nothing of its family, but its config does."""
        checkpoint = self.checkpoint
        is_fetched = not checkpoint.is_local and checkpoint.pin.exists()
        return family_of(self.model, Path(read_json(checkpoint.pin)["folder"]) if is_fetched else None)

    def checkpoints(self) -> list[Checkpoint]:
        return [self.checkpoint]

    def identity(self) -> dict[str, Any]:
        return {"backend": self.backend, "weights": self.checkpoint.version(), "dtype": self.dtype}
