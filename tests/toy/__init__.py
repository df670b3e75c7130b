"""A whole benchmark in one folder. tests/test_toy_benchmark.py copies it among the others."""

from pathlib import Path

from dynaeval.benchmarks.base import Benchmark
from dynaeval.benchmarks.common.download import Download
from dynaeval.benchmarks.common.release import Prompt, Release
from dynaeval.benchmarks.common.source_files import SourceFile
from dynaeval.benchmarks.common.tables import Heading, TableLayout, across, under
from dynaeval.records import ChoiceItem, Picture, TextItem
from dynaeval.scoring.scheme import Criterion, Rollup
from dynaeval.storage.files import read_json

SOURCE = SourceFile("lab/toy", "0123abc", "ask.py")


class ToyRelease(Release):
    files = (SOURCE,)
    paper = "the toy paper"
    published_file = Path(__file__).with_name("published.csv")
    columns = {"Mean": ("Overall", "accuracy")}

    def prompt(self, item, media, model):
        return (
            Prompt(media, SOURCE.strings.variable("PROMPT", item.question), 5)
            if item.kind == "choice"
            else None
        )

    def is_right(self, item, text, family):
        return text == item.answer if item.kind == "choice" else None


class Toy(Benchmark):
    title = "Toy"
    subsets, text_subsets = ("warm", "cool", "story"), ("story",)
    templates = {"story": "Tell a story about this colour."}
    criteria = {"wit": Criterion("wit", "it is as witty as the reference")}
    download = Download("lab/toy", {"questions": "*.json"})
    release = ToyRelease()
    rollups = (Rollup("Overall", "accuracy", (("warm", "accuracy"), ("cool", "accuracy"))),)
    headlines = (("Overall", "accuracy"),)

    def read(self, path, split, subsets, problems):
        for record in read_json(path / "questions/all.json"):
            image = record["image"]
            fields = {"id": image, "group": image, "media": (Picture(str(path / "questions" / image)),)}
            options = ("red", "blue")
            yield ChoiceItem(
                **fields, subset=record["subset"], question="Colour?", options=options, answer=record["key"]
            )
            yield TextItem(**fields, subset="story", template="story", reference=image, criteria=("wit",))

    def tables(self, found):
        columns = [
            *across(["warm", "cool"], "accuracy"),
            Heading("Overall", "accuracy", "Mean"),
            *under("story", "wit"),
        ]
        return TableLayout({"table1": ("colours", columns)}, columns, columns)
