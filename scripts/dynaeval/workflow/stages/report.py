"""Write report.html, and the replies that its item browser loads."""

import base64
import hashlib

import jinja2

from dynaeval.config import Config
from dynaeval.report.colours import CLASS_COLOURS, MASK_COLOURS
from dynaeval.report.grid import grids_of
from dynaeval.report.page.answers import OUTCOMES, write_answers
from dynaeval.report.page.chunks import CHUNK
from dynaeval.report.results import Results
from dynaeval.storage.files import write_atomically
from dynaeval.storage.layout import PACKAGE, results_path

PAGE = PACKAGE / "report/page"
FIGURE_TITLES = {
    "scores": "Headline scores with 95% intervals",
    "tasks": "Models by task",
    "radar": "Abilities",
    "accuracy_jf": "Question accuracy against J&F",
    "statistics": "Statistics",
    "masks": "Masks",
    "changes": "Change maps",
}


def figures_of(dataset: str) -> list[dict[str, str]]:
    files = {title: results_path("figures", f"{dataset}-{name}.png") for name, title in FIGURE_TITLES.items()}
    return [
        {"title": title, "name": file.stem, "data": base64.b64encode(file.read_bytes()).decode()}
        for title, file in files.items()
        if file.exists()
    ]


def run(config: Config) -> None:
    results = Results(config)
    results_path("report", "answers").mkdir(parents=True, exist_ok=True)
    sections = [
        {
            "title": (headlines := grids.headlines().ranked()).title,
            "leaderboard": headlines.table("headline scores") if headlines.models else None,
            "tables": list(grids.tables().values()),
            "figures": figures_of(grids.dataset.name),
        }
        for grids in grids_of(results)
    ]
    index = {
        "chunk": CHUNK,
        "outcomes": OUTCOMES,
        "colours": {"mask": [*MASK_COLOURS.items()], "change": CLASS_COLOURS},
        "datasets": [write_answers(results, dataset) for dataset in results.datasets.values()],
    }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = "\n".join((PAGE / name).read_text("utf-8") for name in ("pictures.js", "browser.js"))
    page = environment.get_template("report.html").render(
        sections=sections,
        index=index,
        demos=[name for name, dataset in results.datasets.items() if dataset.generate],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_atomically(results_path("report.html"), [page.encode()])
