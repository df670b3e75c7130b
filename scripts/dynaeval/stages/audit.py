"""List a dataset's flaws, and score the baselines that need no model."""

from dynaeval.audit import Finding, audit
from dynaeval.dataset import Dataset
from dynaeval.files import write_json
from dynaeval.layout import AUDIT
from dynaeval.report.csv_files import write_csv
from dynaeval.scoring.baselines import baseline_scores
from dynaeval.scoring.summary import summarise
from dynaeval.store import baselines_file, read_items


def run(dataset: Dataset) -> None:
    items, form = list(read_items(dataset.name)), dataset.reader
    write_csv(AUDIT / f"{dataset.name}.csv", Finding._fields, audit(items))
    rows = {
        name: summarise(scores, form.rollups, form.subsets) for name, scores in baseline_scores(items).items()
    }
    write_json(baselines_file(dataset.name), rows)
