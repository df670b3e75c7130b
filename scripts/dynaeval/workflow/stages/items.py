"""Read a dataset, check its files, and store its items with their truth run-length encoded."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby
from typing import Any

from msgspec.structs import replace
from tqdm import tqdm

from dynaeval.config.dataset import Dataset
from dynaeval.errors import Problems
from dynaeval.media.checks import check_images
from dynaeval.media.displays import with_displays
from dynaeval.media.masks import packed, packed_map
from dynaeval.records import ChangeItem, Item, MaskItem
from dynaeval.storage.files import write_records
from dynaeval.storage.results import items_file


def with_packed_truth(group: Sequence[Item], problems: Problems) -> list[Item]:
    """A clip's tasks often share masks, which are decoded once."""
    done: dict[object, Any] = {}

    def pack(how: Callable[[Any], Any], truth: object) -> Any:
        with problems.at():
            if truth not in done:
                done[truth] = how(truth)
        return done.get(truth, truth)

    def packed_item(item: Item) -> Item:
        if isinstance(item, MaskItem):
            return replace(item, masks={key: pack(packed, mask) for key, mask in item.masks.items()})
        if isinstance(item, ChangeItem):
            return replace(item, change=pack(partial(packed_map, classes=item.classes), item.change))
        return item

    return list(map(packed_item, group))


def checked_items(dataset: Dataset, threads: int) -> Iterator[Item]:
    """Every problem is raised together, after the last item."""
    problems = Problems()
    items = dataset.read(problems)
    check_images(items, problems, threads)
    items = with_displays(items, dataset.bands or (), problems, threads)
    groups = [list(group) for _, group in groupby(items, lambda item: item.group)]
    with ThreadPoolExecutor(threads) as pool:
        results = pool.map(lambda group: with_packed_truth(group, problems), groups)
        for group in tqdm(results, f"items of {dataset.name}", len(groups), unit="scene", delay=5):
            yield from group
    problems.raise_any()


def run(dataset: Dataset, threads: int = 1) -> None:
    write_records(items_file(dataset.name), checked_items(dataset, threads))
