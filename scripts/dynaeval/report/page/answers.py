"""Each model's replies and scores for the browser, and the small index that its filters search."""

from collections import defaultdict
from typing import Any, get_args, get_type_hints

from msgspec import Struct

from dynaeval.config.dataset import Dataset
from dynaeval.records import Box, Key, Reply, Score
from dynaeval.report.page.chunks import CHUNK, Layer, layers_of, mask_places, write_chunk
from dynaeval.report.results import Results
from dynaeval.storage.layout import judgements_file, results_path
from dynaeval.storage.results import read_by_subset, read_items, read_judgements, read_scores

OUTCOMES: tuple[str, ...] = get_args(get_type_hints(Score)["outcome"])
NOT_DONE = "-"
CODES = {
    (outcome, cut): chr(ord("A" if cut else "a") + index)
    for index, outcome in enumerate(OUTCOMES)
    for cut in (False, True)
}


class Answer(Struct, omit_defaults=True, gc=False):
    values: dict[str, float | None]
    read: str | Box | None
    prompt: str = ""
    text: str | None = None  # None if there was no reply
    refused: bool = False
    layers: list[Layer] = []
    verdicts: list[tuple[str, dict[str, int] | None, dict[str, str], str]] = []  # judge, grades, reasons, raw


def answers_of(
    model: str, dataset: str, judges: list[str], places: dict[Key, dict[int, int]]
) -> tuple[dict[Key, Answer], str]:
    """With a letter for each item: its outcome, in upper case if the reply was cut off."""
    answers, codes = {}, dict.fromkeys(places, NOT_DONE)
    for score in read_scores(model, dataset):
        answers[score.key] = Answer(score.values, score.read)
        codes[score.key] = CODES[score.outcome, score.truncated]
    # One at a time, keeping only the masks that are shown.
    for subset, reply in read_by_subset(results_path("replies", model, dataset), Reply):
        answer = answers[subset, reply.id]
        answer.prompt, answer.text, answer.refused = reply.prompt, reply.text, reply.status == "refused"
        if reply.masks or reply.change:
            answer.layers = layers_of(places[subset, reply.id], reply.masks, reply.change)
    for judge in judges:
        for judgement in read_judgements(judge, model, dataset):
            if judgement.graded == "reply":
                raw = "" if judgement.reasons else judgement.text
                verdict = (judge, judgement.grades, judgement.reasons, raw)
                answers[judgement.subset, judgement.id].verdicts.append(verdict)
    return answers, "".join(codes.values())


def write_answers(results: Results, dataset: Dataset) -> dict[str, Any]:
    """Gives back the dataset's index."""
    places = {item.key: mask_places(item) for item in read_items(dataset.name)}
    keys, members, outcomes = list(places), defaultdict(list), []
    for index, (subset, _) in enumerate(keys):
        members[subset].append(index)
    headlines = results.headlines(dataset)
    for model in results.models:
        if not (columns := results.columns(dataset, model)):
            continue
        judges = [judge for judge in dict.fromkeys(map(results.judge_of, columns)) if judge]
        judges = [judge for judge in judges if judgements_file(judge, model, dataset.name).exists()]
        answers, codes = answers_of(model, dataset.name, judges, places)
        notes = results.notes(model, [column for column in headlines if column in columns])
        outcomes.append((model, codes, "; ".join(notes)))
        for number, start in enumerate(range(0, len(keys), CHUNK)):
            if any(chunk := [answers.get(key) for key in keys[start : start + CHUNK]]):
                write_chunk(results_path("report", "answers", model, dataset.name), number, chunk)
    order = {subset: index for index, subset in enumerate(dataset.reader.subsets or sorted(members))}
    subsets = sorted(members.items(), key=lambda pair: order[pair[0]])
    return {"name": dataset.name, "subsets": subsets, "models": outcomes}
