"""What a dataset holds: its items, scenes and pictures, by subset."""

import pandas as pd

from dynaeval.config.dataset import Dataset
from dynaeval.records import ChoiceItem, Video
from dynaeval.report.table import Table
from dynaeval.storage.results import read_items

COLUMNS = {
    ("", "items"): ("scene", "size"),
    ("", "scenes"): ("scene", "nunique"),
    **{("images or frames", name): ("pictures", name) for name in ("min", "median", "max")},
    ("median", "options"): ("options", "median"),
    ("median", "words in the question"): ("words", "median"),
}


def item_sizes(dataset: Dataset) -> pd.DataFrame:
    """A row for each item, in the order of the subsets. What an item does not have is NaN."""
    lines = []
    for item in read_items(dataset.name):
        pictures = item.media.count if isinstance(item.media, Video) else len(item.media)
        options = len(item.options) if isinstance(item, ChoiceItem) else None
        lines.append(
            (
                item.subset,
                item.kind,
                item.group,
                pictures or None,
                options,
                len(item.question.split()) or None,
            )
        )
    sizes = pd.DataFrame(lines, columns=["subset", "kind", "scene", "pictures", "options", "words"])
    sizes["subset"] = pd.Categorical(sizes.subset, dataset.reader.subsets or None)
    return sizes.astype(dict.fromkeys(["pictures", "options", "words"], float)).sort_values(
        ["subset", "kind"]
    )


def statistics_table(title: str, sizes: pd.DataFrame, notes: list[str]) -> Table:
    everything = pd.concat([sizes.astype({"subset": str}), sizes.assign(subset="all", kind="")])
    measures = {" ".join(column): how for column, how in COLUMNS.items()}
    values = everything.groupby(["subset", "kind"], sort=False).agg(**measures)
    text = values.map("{:,.10g}".format).where(values.notna(), "")
    header = [("", "subset"), ("", "kind"), *COLUMNS]
    return Table(header, values.reset_index(), text.reset_index(), f"{title}: statistics.", notes)
