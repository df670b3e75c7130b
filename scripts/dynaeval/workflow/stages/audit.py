"""List a dataset's flaws, and score the baselines that need no model."""

from dynaeval.config.dataset import Dataset
from dynaeval.report.audit import Finding, audit
from dynaeval.scoring.baselines import baseline_scores
from dynaeval.scoring.summary import summarise
from dynaeval.storage.csv_files import write_csv
from dynaeval.storage.files import write_json
from dynaeval.storage.layout import results_path
from dynaeval.storage.results import baselines_file, read_items


def run(dataset: Dataset) -> None:
    items = list(read_items(dataset.name))
    write_csv(results_path("audit", f"{dataset.name}.csv"), Finding._fields, audit(items))
    rows = {name: summarise(scores, dataset.reader) for name, scores in baseline_scores(items).items()}
    write_json(baselines_file(dataset.name), rows)
