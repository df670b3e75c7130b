"""Where a benchmark's data comes from, and the marker that says it has all arrived."""

from dynaeval.records import Record

MARKER = ".downloaded.json"
QUESTIONS_ONLY = ".questions"  # holds the marker of a download without the masks


class Download(Record, frozen=True):
    repository: str  # a data set on the Hugging Face Hub
    folders: dict[str, str]  # what the reader needs, each with a pattern that some file in it matches
    revision: str = "main"  # a branch, or the start of a commit
    by_split: bool = False  # each of `folders` is a split
    bundle: str = ""  # a pattern for one archive of all the folders, if the repository may be packed so
    only_for_masks: tuple[str, ...] = ()  # the folders that `task: qa` does without

    def part_for(self, split: str, needs_masks: bool) -> str:
        """What to fetch, as the folder that holds its marker: a split, the questions, or "" for all."""
        return split if self.by_split else QUESTIONS_ONLY if self.only_for_masks and not needs_masks else ""

    def folders_of(self, part: str) -> list[str]:
        unused = self.only_for_masks if part == QUESTIONS_ONLY else ()
        return [part] if self.by_split else [name for name in self.folders if name not in unused]
