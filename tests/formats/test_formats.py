"""Files that an earlier release wrote still open, and its cache still spares the same calls."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest
from formats.sample import EXCHANGES, MODELS, SAMPLE

from dynaeval.errors import UserError
from dynaeval.inference.cache import ReplyCache
from dynaeval.storage import results as store
from dynaeval.storage.layout import subset_file

ITEMS, REPLIES, JUDGEMENTS, SCORES = (
    Path("results", name) for name in ("items", "replies", "judgements", "scores")
)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.backend)
def test_the_same_requests_hit_the_cache(model):
    cache = ReplyCache(model, SAMPLE / "cache")
    assert list(cache.missing(request for request, _ in EXCHANGES)) == []
    assert [(request, cache[request]) for request, _ in EXCHANGES] == EXCHANGES


def holds(read, written):
    """A later version may add fields, but may not lose or change any."""
    if isinstance(written, dict):
        return all(key in read and holds(read[key], value) for key, value in written.items())
    if isinstance(written, list):
        return len(read) == len(written) and all(map(holds, read, written))
    return read == written


def lines(*files):
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def by_subset(folder):
    subsets = json.loads((folder / "manifest.json").read_bytes())["subsets"]
    assert len(subsets) == len(list(folder.glob("*.jsonl")))
    return lines(*(subset_file(folder, subset) for subset in subsets))


def whole(file):
    return json.loads(file.read_bytes())


@pytest.mark.parametrize("dataset", ["towns", "choice"])
def test_the_results_open_whole(dataset):
    shutil.copytree(SAMPLE / "results", "results")
    replies, scores = REPLIES / "api" / dataset, SCORES / "api" / dataset
    pairs = [
        (list(store.read_items(dataset)), lines(ITEMS / dataset / "items.jsonl")),
        (list(store.read_replies("api", dataset).values()), by_subset(replies)),
        (store.read_scores("api", dataset), by_subset(scores)),
        (store.read_summary("api", dataset), whole(scores / "summary.json")),
        *((store.read_manifest(folder), whole(folder / "manifest.json")) for folder in (replies, scores)),
    ]
    if dataset == "towns":
        judgements = lines(JUDGEMENTS / "judge/api/towns.jsonl")
        pairs.append((store.read_judgements("judge", "api", dataset), judgements))
    for read, written in pairs:
        assert written
        assert holds(json.loads(msgspec.json.encode(read)), written)


def test_a_newer_format_is_refused():
    manifest = whole(SAMPLE / REPLIES / "api/towns/manifest.json")
    Path("manifest.json").write_text(json.dumps(manifest | {"format": store.FORMAT + 1}))
    with pytest.raises(UserError, match="by a newer dynaeval"):
        store.read_manifest(Path())
