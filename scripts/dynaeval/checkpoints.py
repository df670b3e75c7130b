"""A model's weights: a local folder, or a repository on the Hugging Face Hub pinned to a commit."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from dynaeval.errors import UserError
from dynaeval.files import digest, file_digest, fingerprint, read_json, walk, write_json
from dynaeval.layout import CACHE, CHECKPOINTS


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str | None = None

    @property
    def is_local(self) -> bool:
        return Path(self.name).expanduser().exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", self.name)

    @property
    def pin(self) -> Path:
        """Records the commit that was downloaded, so that every job of a run loads the same weights."""
        return (
            CHECKPOINTS
            / f"{self.name.replace('/', '--')}@{(self.revision or 'main').replace('/', '--')}.json"
        )

    def fetch(self) -> None:
        from dynaeval.downloads.hub import download_checkpoint

        folder = download_checkpoint(self.name, self.revision)
        write_json(self.pin, {"name": self.name, "commit": folder.name, "folder": str(folder)})

    def folder(self) -> Path:
        """Where the files are. The workflow has fetched them; anyone else fetches them here."""
        if self.is_local:
            if not (local := Path(self.name).expanduser()).exists():
                raise UserError(f"{self.name}: no such checkpoint folder")
            return local
        if not self.pin.exists():
            self.fetch()
        pinned = read_json(self.pin)
        if Path(pinned["folder"]).exists():
            return Path(pinned["folder"])
        from dynaeval.downloads.hub import download_checkpoint

        return download_checkpoint(self.name, pinned["commit"])

    def version(self) -> str:
        """The commit; for local files a digest of their bytes, since people retrain into the same folder."""
        if not self.is_local:
            return read_json(self.pin)["commit"] if self.pin.exists() else self.folder().name
        folder = self.folder()
        remembered = CACHE / "weights" / f"{fingerprint(folder.resolve())}.json"
        if not remembered.exists():
            files = [entry.path for entry in walk(folder)] if folder.is_dir() else [str(folder)]
            write_json(
                remembered, digest({os.path.relpath(file, folder): file_digest(file) for file in files})
            )
        return read_json(remembered)
