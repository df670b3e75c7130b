"""The user's own questions: a table, or a folder for each class."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from msgspec.structs import replace

from dynaeval.benchmarks.base import Benchmark
from dynaeval.benchmarks.common.fields import inside, read_key, without_letters
from dynaeval.benchmarks.common.video_masks import masks_by_object
from dynaeval.benchmarks.custom.class_folders import class_items
from dynaeval.benchmarks.custom.question_table import TABLE_SUFFIXES, Cells, read_table
from dynaeval.errors import Problems, UserError
from dynaeval.media.video import IMAGE_SUFFIXES, VIDEO_SUFFIXES, video_from_file, video_from_folder
from dynaeval.records import ChoiceItem, Item, Mask, MaskFile, MaskItem, Media, Picture, TextItem, Video
from dynaeval.scoring.scheme import Rollup
from dynaeval.storage.files import is_litter

DEFAULT_SUBSET = "questions"
YES_OR_NO = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
OVERALL = ("accuracy", "mean", "giou", "ciou", "jf")


def table_in(path: Path) -> Path | None:
    """The table itself, or a folder's only one. Notes in .txt files are not taken for one."""
    if not path.is_dir():
        return path
    tables = [file for file in sorted(path.iterdir()) if file.suffix.lower() in {*TABLE_SUFFIXES} - {".txt"}]
    tables = [file for file in tables if not is_litter(file.name)]
    if len(tables) > 1:
        raise UserError(f"{path}: holds {tables[0].name} and {tables[1].name}; give the path of one")
    return tables[0] if tables else None


def paths_in(cell: str, root: Path) -> list[str]:
    """Several are separated by `;`, `|` or line breaks, unless a file has that very name."""
    names = [cell] if len(cell) < 256 and (root / cell).exists() else re.split(r"[;|\n]", cell)
    prefix = f"{root.resolve()}/"
    return [inside(root, name.strip().removeprefix(prefix)) for name in names if name.strip()]


def media_of(paths: tuple[str, ...], must_exist: bool) -> Media:
    if not paths:
        raise UserError("`media` is empty")
    if missing := [path for path in paths if not Path(path).exists()]:
        if must_exist:
            raise UserError(f"{missing[0]}: no such file or folder")
        is_still = missing[0].lower().endswith(IMAGE_SUFFIXES)
        return tuple(map(Picture, paths)) if is_still else Video(missing[0], count=0)
    if not any(Path(path).is_dir() or path.lower().endswith(VIDEO_SUFFIXES) for path in paths):
        return tuple(map(Picture, paths))
    if len(paths) > 1:
        raise UserError("`media` may hold several images, but a video must stand alone")
    return (video_from_folder if Path(paths[0]).is_dir() else video_from_file)(Path(paths[0]))


def options_of(cells: Cells) -> tuple[str, ...]:
    options = [cells.get(letter, "") for letter in ascii_lowercase]
    options = options[: max((index + 1 for index, option in enumerate(options) if option), default=0)]
    if "" in options:
        raise UserError(f"option {ascii_uppercase[options.index('')]} is empty, but a later one is not")
    return without_letters(options)


def key_of(answer: str, options: Sequence[str]) -> str:
    """The answer may be letters, or the right option's text."""
    lettered = zip(ascii_uppercase, options, strict=False)
    same = [letter for letter, option in lettered if option.casefold() == answer.casefold()]
    is_letter = len(answer) == 1 and answer.upper() in ascii_uppercase[: len(options)]
    if len(same) == 1 and not is_letter:
        return same[0]
    if re.search(r"[a-z]{2}", answer):  # "bad" is a word, not the letters A, B and D
        raise UserError(f"the answer {answer!r} is neither a letter nor the text of one option")
    return read_key(answer, options, several=True)


def takes_several(cells: Cells, key: str) -> bool:
    """By the column `several`. Where that is blank, `with_subsets_wording` decides."""
    said = cells.get("several", "").lower()
    if said and said not in YES_OR_NO:
        raise UserError(f"`several` must be yes or no, not {said!r}")
    if not YES_OR_NO.get(said, True) and len(key) > 1:
        raise UserError(f"`several` is {said}, but the answer has {len(key)} letters")
    return YES_OR_NO.get(said, len(key) > 1)


def with_subsets_wording(items: list[Item]) -> list[Item]:
    """A prompt that followed its own key would give away whether one option is right or more."""
    unsaid = [item for item in items if isinstance(item, ChoiceItem) and not item.metadata.get("several")]
    mixed = {item.subset for item in unsaid if item.several}
    reworded = {id(item): replace(item, several=True) for item in unsaid if item.subset in mixed}
    return [reworded.get(id(item), item) for item in items]


def masks_of(path: str, media: Media) -> dict[int, Mask]:
    if not isinstance(media, Video):
        return {0: MaskFile(path)}
    objects = masks_by_object(Path(path), media)
    if len(objects) != 1 or max(masks := next(iter(objects.values()))) >= media.count > 0:
        raise UserError(
            f"{path}: expected one object's masks, named from frame_0000.png, for frames of the video"
        )
    return masks


def row_items(
    cells: Cells, number: int, root: Path, media_at: Callable[[tuple[str, ...]], Media], with_masks: bool
) -> Iterator[Item]:
    paths, answer = tuple(paths_in(cells.get("media", ""), root)), cells.get("answer")
    fields: dict[str, Any] = {
        "id": cells.get("id") or str(number),
        "subset": cells.get("subset") or DEFAULT_SUBSET,
        "media": media_at(paths),
        "group": paths[0].removeprefix(f"{root}/"),
        "question": cells.get("question"),
        "metadata": cells,
    }
    options = options_of(cells)
    if not fields["question"] or not (answer or (cells.get("mask") and not options)):
        raise UserError("needs a `question`, and an `answer` or a `mask`")
    if fields["subset"] == "Overall":
        raise UserError("the subset name `Overall` is kept for the score over all subsets")
    if answer and options:
        key = key_of(answer, options)
        yield ChoiceItem(**fields, options=options, answer=key, several=takes_several(cells, key))
    elif answer:
        yield TextItem(**fields, reference=answer, criteria=("COR",))
    if cells.get("mask") and with_masks:
        masks = masks_of(paths_in(cells["mask"], root)[0], fields["media"])
        fields["id"] += "-mask" if answer else ""
        yield MaskItem(**fields, masks=masks)


class Custom(Benchmark):
    title = "Custom"
    text_subsets = None
    rollups = tuple(Rollup("Overall", metric, pooled=True) for metric in (*OVERALL, "accuracy_circular"))
    headlines = tuple(("Overall", metric) for metric in OVERALL if metric != "ciou")

    def watched(self, path: Path) -> list[Path]:
        """Only what the table names: its folder may be the working directory, with the results in it."""
        named: list[Path] = []
        with suppress(UserError):  # the job that reads the table reports its faults
            if not (table := table_in(path)):
                return [path]
            named.append(table)
            for _, cells in read_table(table):
                for cell in filter(None, map(cells.get, ("media", "mask"))):
                    named += map(Path, paths_in(cell, table.parent))
        return list(dict.fromkeys(named))

    def all_items(self, path: Path, problems: Problems) -> Iterator[Item]:
        if not (table := table_in(path)):
            yield from class_items(path, self.seed, problems)
            return
        media_at = cache(partial(media_of, must_exist=self.needs_media))
        for number, (row, cells) in enumerate(read_table(table), 1):
            with problems.at(f"{table}, row {row}"):
                yield from row_items(cells, number, table.parent, media_at, self.wants(is_mask=True))

    def read(self, path: Path, split: str, subsets: Sequence[str], problems: Problems) -> list[Item]:
        items = with_subsets_wording(list(self.all_items(path, problems)))
        known = sorted({item.subset for item in items})
        if (unknown := sorted({*subsets} - {*known})) and not problems.found:
            raise UserError(f"{path}: has no subset `{unknown[0]}`; it has {', '.join(known)}")
        return [item for item in items if not subsets or item.subset in subsets]
