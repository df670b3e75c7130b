"""Draw a dataset of demo data."""

from dynaeval.config.dataset import Dataset


def run(dataset: Dataset) -> None:
    assert dataset.generate
    dataset.reader.generate(dataset.root, dataset.generate, dataset.split)
