"""Downloads a benchmark into data/<benchmark>.

Each folder is built under .download/ and renamed into place, so a folder that is there is whole.
"""

import glob
import re
import shutil
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from huggingface_hub import HfApi, RepoFile, snapshot_download

from dynaeval.benchmarks.common.download import MARKER, Download
from dynaeval.errors import UserError
from dynaeval.storage.archives import MORE_ROOM, fetch_archive, unpack
from dynaeval.storage.files import is_litter, read_json, write_json
from dynaeval.storage.hub import absent, explained, list_files, require_space, require_whole, resolve_commit


def _commit(source: Download) -> str:
    if not re.fullmatch(r"[0-9a-f]{7,39}", source.revision):
        return resolve_commit(source.repository, source.revision, "dataset")
    # The library takes only whole hashes.
    for commit in HfApi().list_repo_commits(source.repository, repo_type="dataset"):
        if commit.commit_id.startswith(source.revision):
            return commit.commit_id
    raise UserError(f"{source.repository} no longer has revision {source.revision}; fetch it and set `path`")


def _is_filled(folder: Path) -> bool:
    """Snakemake makes the marker's folder before the job starts."""
    return folder.is_dir() and any(entry.name != MARKER for entry in folder.iterdir())


def _packing(source: Download, name: str, listing: list[RepoFile]) -> RepoFile | str:
    """The archive that holds folder `name`, or else the path of its loose files."""
    paths = [PurePosixPath(file.path) for file in listing]
    for file, path in zip(listing, paths, strict=True):
        if path.name == f"{name}.zip":
            return file
    if places := {path.parts[: path.parts.index(name) + 1] for path in paths if name in path.parts[:-1]}:
        return "/".join(min(places, key=lambda place: (len(place), place)))
    bundles = [file for file in listing if fnmatch(file.path, source.bundle)]
    if len(bundles) == 1:
        return bundles[0]
    top = ", ".join(sorted({path.parts[0] for path in paths})[:20])
    raise UserError(f"{source.repository} has no {name}/ or {name}.zip, only {top}. Fetch it and set `path`")


def _unwrapped(folder: Path, name: str, pattern: str) -> Path:
    """Archives may wrap their content in further folders, or in none."""
    inner = [entry for entry in folder.iterdir() if entry.is_dir()]
    if folder / name in inner:
        return _unwrapped(folder / name, name, pattern)
    if any(folder.glob(pattern)):
        return folder
    if len(inner) == 1:
        return _unwrapped(inner[0], name, pattern)
    raise UserError(f"{folder}: the archive holds no {name}/{pattern}. Arrange the data and set `path`")


def _unpack_sources(folder: Path, pattern: str, scratch: Path) -> None:
    """A folder may hold an archive in place of each of its own folders."""
    for archive in sorted(folder.glob("*.zip")) if "/" in pattern else ():
        if not (target := archive.with_suffix("")).exists():
            unpack(archive, scratch)
            _unwrapped(scratch, target.name, pattern.partition("/")[2]).replace(target)
        archive.unlink()


def _fetch_folders(source: Download, commit: str, names: list[str], root: Path, stage: Path) -> None:
    repository = source.repository
    listing = list_files(repository, commit, "dataset")
    listing = [file for file in listing if not any(map(is_litter, file.path.split("/")))]
    packings = {name: _packing(source, name, listing) for name in names}
    archives = {packing.path: packing for packing in packings.values() if isinstance(packing, RepoFile)}
    prefixes = tuple(f"{packing}/" for packing in packings.values() if isinstance(packing, str))
    loose = [file for file in listing if file.path.startswith(prefixes)]

    needed = sum(file.size * (1 + file.path.endswith(".zip")) for file in absent(loose, stage))
    for path, archive in archives.items():
        # An archive and its content lie side by side for a while; the content is no smaller.
        needed += 2 * archive.size - ((stage / path).stat().st_size if (stage / path).exists() else 0)
    shutil.rmtree(stage / ".unpacked", ignore_errors=True)
    require_space(repository, root, needed, MORE_ROOM)

    for path, archive in archives.items():
        fetch_archive(repository, commit, archive, stage / path)
        unpack(stage / path, stage / ".unpacked")
        for name in (name for name in names if packings[name] is archive):
            _unwrapped(stage / ".unpacked", name, source.folders[name]).replace(root / name)
        (stage / path).unlink()
    if loose:
        patterns = [f"{glob.escape(prefix)}*" for prefix in prefixes]
        snapshot_download(
            repository, repo_type="dataset", revision=commit, local_dir=stage, allow_patterns=patterns
        )
        require_whole(repository, loose, stage)
        for name, packing in packings.items():
            if isinstance(packing, str):
                _unpack_sources(stage / packing, source.folders[name], stage / ".unpacked")
                (stage / packing).replace(root / name)


def fetch_dataset(source: Download, root: Path, part: str) -> None:
    """Fetch what is missing, at the commit that the first attempt recorded.

    The marker is written last. It lies in the data, so that deleting the data deletes it too.
    """
    if source.by_split and part not in source.folders:
        raise UserError(f"split: {source.repository} has {' and '.join(source.folders)}, not {part!r}")
    names, marker = source.folders_of(part), root / part / MARKER
    stage = root / ".download" / (part if source.by_split else "all")
    record = stage.with_suffix(".json")
    present = [name for name in names if _is_filled(root / name)]
    asked = {"repository": source.repository, "revision": source.revision}
    begun = read_json(record) if record.exists() else {}
    with explained(source.repository):
        if not asked.items() <= begun.items():
            if present:
                raise UserError(
                    f"{root / present[0]} is not a download of {source.repository} at {source.revision}. "
                    f"To use it, set `path: {root}`; to download, move it away"
                )
            shutil.rmtree(stage, ignore_errors=True)
            begun = asked | {"commit": _commit(source)}
            write_json(record, begun)
        if missing := [name for name in names if name not in present]:
            marker.unlink(missing_ok=True)
            _fetch_folders(source, begun["commit"], missing, root, stage)
    shutil.rmtree(stage, ignore_errors=True)
    write_json(marker, begun)
