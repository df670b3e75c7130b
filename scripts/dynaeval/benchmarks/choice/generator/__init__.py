"""Drawn scenes in CHOICE's layout. Tasks share pictures: nine serve a question of every task."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numpy.random import Generator

from dynaeval.benchmarks.choice.generator.harbour import draw_harbour, harbour_questions
from dynaeval.benchmarks.choice.generator.scenes import disaster, island_map, landmark, landscape
from dynaeval.benchmarks.choice.generator.town_views import modality, quality, seasons, two_dates
from dynaeval.benchmarks.choice.tasks import RES, TASKS
from dynaeval.benchmarks.drawing.paint import save
from dynaeval.benchmarks.drawing.questions import Dealer, Question, lettered, seeded
from dynaeval.benchmarks.drawing.settings import Generate
from dynaeval.storage.files import write_json

SCENES = (landscape, landmark, island_map, disaster, modality, quality, seasons, two_dates)
TaskRecord = tuple[str, dict[str, Any]]  # a task, and a record of its file


def _asked(dealer: Dealer, image: str, questions: dict[str, Question]) -> Iterator[TaskRecord]:
    for task, question in questions.items():
        options, (letter,) = dealer.deal(task, question, 4)
        text = "\n".join([question.text, *lettered(options, ".")])
        yield task, {"image_path": image, "question": text, "answer": letter}


def _write_round(
    folder: Path, number: int, pixels: int, rng: Generator, dealer: Dealer
) -> Iterator[TaskRecord]:
    """Save the pictures for one question of each task, and yield the records."""
    for scene in SCENES:
        picture, questions = scene(rng, pixels)
        save(folder / (image := f"{TASKS[next(iter(questions))].folder}/images/{number}.png"), picture)
        yield from _asked(dealer, image, questions)

    picture, ships, mask = draw_harbour(rng, pixels)
    image, mask_path = (f"{TASKS[RES].folder}/{kind}/{number}.png" for kind in ("images", "masks"))
    save(folder / image, picture)
    save(folder / mask_path, mask)
    yield from _asked(dealer, image, harbour_questions(rng, ships))
    text = f"Give the mask of the {ships[0].colour} ship."
    yield RES, {"image_path": image, "question": text, "mask_path": mask_path}
    text = f"Give the box of the {ships[1].colour} ship as (x1, y1, x2, y2)."
    corners = ships[1].corners.round(3).tolist()
    yield "visual_grounding", {"image_path": image, "question": text, "answer": corners}


def write_choice(folder: Path, size: Generate, split: str) -> None:
    dealer = Dealer(seeded("scene questions", size.seed, split))
    records = defaultdict(list)
    for number in range(size.count):
        rng = seeded("scenes", size.seed, split, number)
        for task, record in _write_round(folder, number, size.pixels, rng, dealer):
            records[task].append({"id": f"{task}-{number}", **record})
    for task, listed in records.items():
        write_json(folder / TASKS[task].folder / f"{task}.json", listed)
