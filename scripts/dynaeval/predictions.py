"""Importing and exporting saved outputs.

The benchmarks' forms cannot say that a reply was cut off or refused, or on which scale its boxes are.
An export keeps that in a file of notes beside them, so that importing it gives the same scores.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from dynaeval.benchmarks.base import Benchmark
from dynaeval.benchmarks.saved import SavedFolder, read_saved_lines
from dynaeval.files import write_records
from dynaeval.reading.box_scale import with_box_scale
from dynaeval.records import BoxScale, Item, Reply
from dynaeval.store import Answered, Key


def notes_name(benchmark: Benchmark) -> str:
    return f"dynaeval-notes-{benchmark.title.lower()}.jsonl"


def import_replies(
    benchmark: Benchmark, saved: SavedFolder, items: Sequence[Item], boxes: BoxScale | None
) -> dict[Key, Reply]:
    file = saved.find(notes_name(benchmark))
    notes = {line.key: line.reply for line in read_saved_lines(file, Answered)} if file else {}
    replies = {}
    subsets: dict[str, list[Item]] = {}
    for item in items:
        subsets.setdefault(item.subset, []).append(item)
    for subset, own in subsets.items():
        found = {reply.id: reply for reply in benchmark.read_saved(saved, own)}
        for item in own:
            reply, note = found.get(item.id), notes.get((subset, item.id))
            if note and item.kind in ("mask", "change"):
                reply = replace(note, masks=reply.masks, change=reply.change) if reply else note
            elif note and reply and reply.text == note.text:
                reply = note
            if reply:
                replies[subset, item.id] = reply if reply.box_scale else with_box_scale(reply, item, boxes)
    return replies


def export_replies(
    benchmark: Benchmark, folder: Path, items: Sequence[Item], replies: Mapping[Key, Reply]
) -> None:
    answered = [(item, reply) for item in items if (reply := replies.get((item.subset, item.id)))]
    benchmark.write_saved(folder, answered)
    notes = (Answered(item.subset, replace(reply, masks=None, change=None)) for item, reply in answered)
    write_records(folder / notes_name(benchmark), notes)
