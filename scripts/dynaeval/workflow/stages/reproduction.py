"""Write reproduction.csv."""

from dynaeval.config import Config
from dynaeval.report.reproduction import HEADER, reproduce
from dynaeval.report.results import Results
from dynaeval.storage.csv_files import write_csv
from dynaeval.storage.layout import results_path
from dynaeval.storage.results import read_items


def run(config: Config) -> None:
    runs = config.published_runs()
    results = Results(config, runs)
    items = {name: {item.key: item for item in read_items(name)} for name in results.datasets}
    lines = [line for row, dataset in runs for line in reproduce(results, row, dataset, items[dataset.name])]
    write_csv(results_path("tables", "reproduction.csv"), HEADER, lines)
