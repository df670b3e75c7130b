"""A model's weights: a local folder, or a repository on the Hugging Face Hub pinned to a commit."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from dynaeval.errors import UserError
from dynaeval.storage.files import digest, file_digest, fingerprint, read_json, walk, write_json
from dynaeval.storage.layout import CACHE, results_path

HUB_ID = re.compile(r"(?!.*--)\w[\w.-]*(/[\w.-]+)?")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str | None = None
    file: str | None = None  # the one file of weights to fetch, where a repository ships several

    @property
    def is_local(self) -> bool:
        return Path(self.name).expanduser().exists() or not HUB_ID.fullmatch(self.name)

    @property
    def pin(self) -> Path:
        """Records the commit that was downloaded, so that every job of a run loads the same weights."""
        details = [quote(part, safe="") for part in (self.revision or "main", self.file) if part]
        return results_path("checkpoints", f"{'@'.join([self.name.replace('/', '--'), *details])}.json")

    @classmethod
    def from_pin(cls, stem: str) -> Self:
        """So that one rule can make any pin that another needs."""
        name, *details = stem.split("@")
        return cls(name.replace("--", "/"), *map(unquote, details))

    def fetch(self) -> None:
        from dynaeval.models.checkpoint_download import download_checkpoint

        folder = download_checkpoint(self.name, self.revision, self.file)
        files = [os.path.relpath(entry.path, folder) for entry in walk(folder)]
        write_json(
            self.pin, {"name": self.name, "commit": folder.name, "folder": str(folder), "files": files}
        )

    def folder(self) -> Path:
        """Where the files are. The workflow has fetched them; anyone else fetches them here."""
        if self.is_local:
            if not (local := Path(self.name).expanduser()).exists():
                raise UserError(f"{self.name}: no such checkpoint folder")
            return local
        if not self.pin.exists():
            self.fetch()
        pinned = read_json(self.pin)
        # People clear the Hugging Face cache, and a second download can be interrupted too.
        if all(Path(pinned["folder"], file).exists() for file in pinned["files"]):
            return Path(pinned["folder"])
        from dynaeval.models.checkpoint_download import download_checkpoint

        return download_checkpoint(self.name, pinned["commit"], self.file)

    def known_folder(self) -> Path | None:
        """Like `folder`, but it never downloads, so files may be missing."""
        if self.is_local:
            return self.folder().absolute()
        return Path(read_json(self.pin)["folder"]) if self.pin.exists() else None

    def version(self) -> str:
        """The commit; for local files a digest of their bytes, since people retrain into the same folder."""
        if not self.is_local:
            commit = read_json(self.pin)["commit"] if self.pin.exists() else self.folder().name
            return f"{commit}/{self.file}" if self.file else commit
        folder = self.folder()
        remembered = CACHE / "weights" / f"{fingerprint(folder.resolve())}.json"
        if not remembered.exists():
            files = [entry.path for entry in walk(folder)] if folder.is_dir() else [str(folder)]
            write_json(
                remembered, digest({os.path.relpath(file, folder): file_digest(file) for file in files})
            )
        return read_json(remembered)
