"""The files of the releases' repositories that hold their prompts. The project keeps no copy."""

import os
from functools import cache
from pathlib import Path

from dynaeval.benchmarks.common.source_strings import Strings, parse
from dynaeval.errors import UserError
from dynaeval.records import Record
from dynaeval.storage.files import write_atomically
from dynaeval.storage.layout import CACHE

SOURCE_FOLDER = CACHE / "releases"
GITHUB_RAW = "https://raw.githubusercontent.com"
MIRROR_VARIABLE = "DYNAEVAL_GITHUB_RAW"
_strings_in = cache(Strings)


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

    @property
    def strings(self) -> Strings:
        return _strings_in(self.local.absolute())

    def fetch(self) -> None:
        from http.client import HTTPException
        from urllib.request import urlopen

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
