"""Write report.html, and the replies that its item browser loads."""

import base64
import hashlib
from pathlib import Path

import jinja2

from dynaeval.config import Config
from dynaeval.files import write_atomically
from dynaeval.layout import FIGURES, RESULTS
from dynaeval.report.colours import COVER_COLOURS, MASK_COLOURS
from dynaeval.report.grid import grids_of
from dynaeval.report.page.answers import OUTCOMES, write_answers
from dynaeval.report.page.chunks import BROWSER, CHUNK
from dynaeval.report.results import Results
from dynaeval.report.table import Number

PAGE = Path(__file__).parents[1] / "report/page"
FIGURE_TITLES = {
    "scores": "Headline figures with 95% intervals",
    "tasks": "Models by task",
    "radar": "Abilities",
    "accuracy_jf": "Question accuracy against J&F",
    "masks": "Masks",
    "changes": "Change maps",
}


def figures_of(dataset: str) -> list[dict[str, str]]:
    files = {title: FIGURES / f"{dataset}-{name}.png" for name, title in FIGURE_TITLES.items()}
    return [
        {"title": title, "name": file.stem, "data": base64.b64encode(file.read_bytes()).decode()}
        for title, file in files.items()
        if file.exists()
    ]


def run(config: Config) -> None:
    results = Results(config)
    (BROWSER / "answers").mkdir(parents=True, exist_ok=True)
    sections = [
        {
            "title": (headlines := grids.headlines().ranked()).title,
            "leaderboard": headlines.table("headline figures") if headlines.models else None,
            "tables": list(grids.tables().values()),
            "figures": figures_of(grids.dataset.name),
        }
        for grids in grids_of(results)
    ]
    index = {
        "chunk": CHUNK,
        "outcomes": OUTCOMES,
        "colours": {"mask": [*MASK_COLOURS.items()], "change": [*COVER_COLOURS.items()]},
        "datasets": [write_answers(results, dataset) for dataset in results.datasets.values()],
    }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.tests["figure"] = lambda cell: isinstance(cell, Number)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = "\n".join((PAGE / name).read_text("utf-8") for name in ("pictures.js", "browser.js"))
    page = environment.get_template("report.html").render(
        sections=sections,
        index=index,
        demos=[name for name, dataset in results.datasets.items() if dataset.generate],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_atomically(RESULTS / "report.html", [page.encode()])
