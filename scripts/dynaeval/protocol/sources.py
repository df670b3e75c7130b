"""The files of the releases' repositories that hold their prompts. The project keeps no copy."""

import os
from pathlib import Path

from dynaeval.errors import UserError
from dynaeval.files import write_atomically
from dynaeval.layout import CACHE
from dynaeval.records import Record

SOURCE_FOLDER = CACHE / "releases"
GITHUB_RAW = "https://raw.githubusercontent.com"
MIRROR_VARIABLE = "DYNAEVAL_GITHUB_RAW"


class SourceFile(Record, frozen=True):
    repository: str
    commit: str
    path: str

    @property
    def address(self) -> str:
        return f"{self.repository}/{self.commit}/{self.path}"

    @property
    def local(self) -> Path:
        """With a suffix that Python will not import."""
        return SOURCE_FOLDER / f"{self.address}.txt"

    def fetch(self) -> None:
        from http.client import HTTPException
        from urllib.request import urlopen

        from dynaeval.protocol.strings import parse

        url = f"{os.environ.get(MIRROR_VARIABLE, GITHUB_RAW).rstrip('/')}/{self.address}"
        try:
            with urlopen(url, timeout=60) as response:
                source = response.read()
        except (OSError, HTTPException, ValueError) as error:
            raise UserError(
                f"`protocol: published` cannot fetch {self.address} from GitHub ({error}). "
                f"Run again where there is a network, or save the file as {self.local}"
            ) from None
        parse(source, self.address)  # a proxy's login page must not be kept
        write_atomically(self.local, [source])


_DYNAMICVL = "weihao1115/dynamicvl", "d8c6773bbf9e39614b3c18f3e5a91b185df0c762"
DYNAMICVL = SourceFile(*_DYNAMICVL, "src/dvl/vqa/dataset.py")
DYNAMICVL_JUDGE = SourceFile(*_DYNAMICVL, "src/dvl/vqa/pretty_print/gpt_eval.py")
CHOICE = SourceFile(
    "ShawnAn-WHU/CHOICE", "eb6c4304305ae697235a41c7f57ff0c85b92fad7", "ms-swift/infer_vlm/infer_choice.py"
)
DYNBENCH = SourceFile(
    "Dynamics-X/Thinking-in-Dynamics", "ed2704d5e1b84e995357cf011535e599eb292247", "utils/run_qa_task.py"
)
RELEASES = {"dynamicvl": (DYNAMICVL, DYNAMICVL_JUDGE), "choice": (CHOICE,), "dynbench": (DYNBENCH,)}


def source_files(benchmark: str) -> list[Path]:
    return [file.local for file in RELEASES.get(benchmark, ())]


def source_at(address: str) -> SourceFile:
    return next(file for files in RELEASES.values() for file in files if file.address == address)
