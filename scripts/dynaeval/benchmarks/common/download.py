"""Where a benchmark's data comes from, and the marker that says it has all arrived."""

from pathlib import Path

from dynaeval.records import Record

MARKER = ".downloaded.json"


class Download(Record, frozen=True):
    repository: str  # a data set on the Hugging Face Hub
    folders: dict[str, str]  # what the reader needs, each with a pattern that some file in it matches
    revision: str = "main"  # a branch, or the start of a commit
    by_split: bool = False  # each of `folders` is a split
    bundle: str = ""  # a pattern for one archive of all the folders, if the repository may be packed so

    def marker(self, root: Path, split: str) -> Path:
        """Written last, with the commit. It lies in the data, so that deleting the data deletes it too."""
        return (root / split if self.by_split else root) / MARKER
