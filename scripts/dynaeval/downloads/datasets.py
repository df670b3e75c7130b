"""Where each benchmark's data comes from, and the marker that says it has all arrived."""

from pathlib import Path

from dynaeval.layout import DATA
from dynaeval.records import Record

MARKER = ".downloaded.json"


class Source(Record, frozen=True):
    repository: str
    folders: dict[str, str]  # what the reader needs, each with a pattern that some file in it matches
    revision: str = "main"  # a branch, or the start of a commit
    by_split: bool = False  # each of `folders` is a split
    bundle: str = ""  # a pattern for one archive of all the folders, if the repository may be packed so


SOURCES = {
    "dynamicvl": Source(
        "weihao1115/dvl_suite", {"test": "*.json", "train": "*.json"}, "38066bd0", by_split=True
    ),
    "choice": Source(
        "An-Xiao/CHOICE", {"perception": "*/*/*.json", "reasoning": "*/*/*.json"}, bundle="*.zip"
    ),
    "dynbench": Source(
        "yu2hi13/Dyn-Bench", {"multi_json": "*/*.json", "frames": "*/*/*.*g", "masks": "*/*/*.*g"}
    ),
}


def marker(benchmark: str, split: str) -> Path:
    """Written last, with the commit. It lies in the data, so that deleting the data deletes it too."""
    root = DATA / benchmark
    return (root / split if SOURCES[benchmark].by_split else root) / MARKER
