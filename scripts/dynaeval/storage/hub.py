"""What data sets and checkpoints share: listing a repository on the Hugging Face Hub, and its errors."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2
from huggingface_hub import HfApi, RepoFile, constants, errors

from dynaeval.errors import UserError


class Unreachable(UserError):
    """The Hub gave no answer, as opposed to a refusal."""


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a failed download of repository `name` into what to do about it."""
    try:
        yield
    except errors.GatedRepoError:
        raise UserError(
            f"{name} is gated: accept its terms on the Hub, then set HF_TOKEN or run `hf auth login`"
        ) from None
    except errors.RepositoryNotFoundError:
        raise UserError(
            f"{name}: no such repository on the Hugging Face Hub, and no such folder. "
            "If it is private, set HF_TOKEN or run `hf auth login`"
        ) from None
    except errors.RevisionNotFoundError:
        raise UserError(f"{name}: the repository has no such `revision`") from None
    except (
        httpx2.HTTPError,
        errors.OfflineModeIsEnabled,
        errors.LocalEntryNotFoundError,
        errors.XetDownloadError,
    ) as error:
        if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in range(400, 429):
            raise UserError(f"{name}: the Hub refused the download ({_one_line(error)})") from None
        raise Unreachable(
            f"{name}: cannot download from {constants.ENDPOINT} ({_one_line(error)}). "
            "Run again where there is a network; what has arrived is kept"
        ) from None
    except OSError as error:
        raise UserError(
            f"{name}: the download failed ({_one_line(error)}); what has arrived is kept"
        ) from None


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def resolve_commit(name: str, revision: str | None, repo_type: str) -> str:
    return str(HfApi().repo_info(name, revision=revision, repo_type=repo_type).sha)


def list_files(name: str, commit: str, repo_type: str) -> list[RepoFile]:
    entries = HfApi().list_repo_tree(name, revision=commit, repo_type=repo_type, recursive=True)
    return [entry for entry in entries if isinstance(entry, RepoFile)]


def absent(files: list[RepoFile], folder: Path) -> list[RepoFile]:
    """The files that are not yet in `folder` at their full size."""
    return [f for f in files if not (folder / f.path).is_file() or (folder / f.path).stat().st_size != f.size]


def require_whole(name: str, files: list[RepoFile], folder: Path) -> None:
    """The library returns what it has when the network goes, so its word is not enough."""
    if missing := absent(files, folder):
        raise UserError(
            f"{name}: {len(missing):,} of its files are missing or cut short in {folder}, "
            f"such as {missing[0].path}. Delete any that are cut short, and run again with a network"
        )


def require_space(name: object, folder: Path, needed: int, remedy: str) -> None:
    existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        raise UserError(
            f"{name} needs {needed / 1e9:,.1f} GB more in {folder}, where {free / 1e9:,.1f} GB are free. "
            f"Make room, or {remedy}"
        )
