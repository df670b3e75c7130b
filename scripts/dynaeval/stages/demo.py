"""Draw a dataset of demo data."""

from dynaeval.dataset import Dataset
from dynaeval.demo.generate import generate


def run(dataset: Dataset) -> None:
    assert dataset.generate
    generate(dataset.benchmark, dataset.root, dataset.generate, dataset.split)
