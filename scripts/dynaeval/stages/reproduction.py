"""Write reproduction.csv."""

from functools import partial

from msgspec.structs import astuple

from dynaeval.config import Config
from dynaeval.layout import TABLES
from dynaeval.protocol.papers import published_runs
from dynaeval.protocol.reproduction import Reproduced, reproduce
from dynaeval.report.csv_files import write_csv
from dynaeval.report.results import Column, Results
from dynaeval.store import read_items, read_replies, read_scores


def run(config: Config) -> None:
    runs = published_runs(config)
    lines: list[Reproduced] = []
    results = Results(config, runs)

    def notes_on(model: str, dataset: str, figure: tuple[str, str]) -> list[str]:
        return results.notes(model, [Column(dataset, *figure)])

    items = {
        name: {(item.subset, item.id): item for item in read_items(name) if item.kind in ("choice", "box")}
        for name in {dataset.name for _, dataset in runs}
    }
    for entry, dataset in runs:
        replies, scores = read_replies(entry.name, dataset.name), read_scores(entry.name, dataset.name)
        is_published = config.protocol == "published"
        lines += reproduce(
            entry,
            dataset,
            items[dataset.name],
            replies,
            scores,
            is_published,
            config.judges,
            partial(notes_on, entry.name, dataset.name),
        )
    write_csv(TABLES / "reproduction.csv", Reproduced.__struct_fields__, map(astuple, lines))
