"""Zip archives on the Hub: fetched from where they stopped, checked, and unpacked within bounds."""

import hashlib
import shutil
import stat
import zlib
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from huggingface_hub import RepoFile, hf_hub_url
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers

from dynaeval.errors import UserError
from dynaeval.storage.files import is_litter
from dynaeval.storage.hub import require_space

MAX_ARCHIVE_BYTES = 2 * 10**12
MAX_ARCHIVE_FILES = 5_000_000
MORE_ROOM = "make data/ a link to a larger disk"


def fetch_archive(name: str, commit: str, archive: RepoFile, target: Path) -> None:
    """hf_hub_download starts a file again in each run, which would cost these many gigabytes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("ab") as file:
        if (have := file.tell()) < archive.size:
            url = hf_hub_url(name, archive.path, repo_type="dataset", revision=commit)
            # The library refuses to begin a file above 50 GB if it is told the size.
            size = archive.size if have else None
            http_get(url, file, resume_size=have, expected_size=size, headers=build_hf_headers())
    if target.stat().st_size < archive.size:
        raise ConnectionError(f"{archive.path} ended early")
    with target.open("rb") as file:
        same = not archive.lfs or hashlib.file_digest(file, "sha256").hexdigest() == archive.lfs.sha256
    if not same or target.stat().st_size > archive.size:
        target.unlink()
        raise UserError(f"{name}: {archive.path} arrived damaged, and was deleted. Run again")


def _members(archive: Path, entries: list[ZipInfo]) -> list[ZipInfo]:
    if len(entries) > MAX_ARCHIVE_FILES:
        raise UserError(f"{archive}: over the limit of {MAX_ARCHIVE_FILES:,} files")
    members = []
    for entry in entries:
        path = PureWindowsPath(entry.filename)  # knows both slashes, and drives
        if path.anchor or ".." in path.parts:
            raise UserError(f"{archive}: {entry.filename!r} leads outside the archive")
        if stat.S_ISLNK(entry.external_attr >> 16):
            raise UserError(f"{archive}: {entry.filename!r} is a link")
        if not any(map(is_litter, path.parts)):
            members.append(entry)
    return members


def unpack(archive: Path, folder: Path) -> None:
    """Fill `folder` anew. zipfile reads no more than an entry declares, so the declared sizes bound it."""
    shutil.rmtree(folder, ignore_errors=True)
    try:
        with ZipFile(archive) as zipped:
            members = _members(archive, zipped.infolist())
            if (size := sum(member.file_size for member in members)) > MAX_ARCHIVE_BYTES:
                raise UserError(f"{archive}: unpacks to over the limit of {MAX_ARCHIVE_BYTES:,} bytes")
            require_space(f"Unpacking {archive.name}", folder, size, MORE_ROOM)
            folder.mkdir(parents=True)
            zipped.extractall(folder, members)
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"{archive}: cannot be unpacked ({error})") from None
