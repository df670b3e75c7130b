"""Downloads a checkpoint into the Hugging Face cache, in the one format that will be loaded."""

import glob
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import RepoFile, constants, get_cached_repo_tree, snapshot_download
from huggingface_hub.errors import CachedRepoTreeNotFoundError, LocalEntryNotFoundError
from huggingface_hub.file_download import repo_folder_name

from dynaeval.errors import UserError
from dynaeval.storage import hub

LARGER_DISK = "set HF_HOME to a folder on a larger disk"
PICKLES = ("*.bin", "*.pt", "*.pth", "*.ckpt")
NEVER_LOADED = (
    *(f"{folder}/*" for folder in ("onnx", "openvino", "coreml", "original", "runs", "checkpoint-*")),
    *(f"*.{suffix}" for suffix in ("h5", "msgpack", "ot", "onnx", "onnx_data", "gguf", "tflite")),
    *(f"*.{suffix}" for suffix in ("md", "pdf", "png", "jpg", "jpeg", "gif", "mp4", "zip", "tar", "tar.gz")),
    *(".*", "optimizer.*", "scheduler.pt", "rng_state*", "training_args.bin"),
)


def _matches(path: str, *patterns: str) -> bool:
    return any(fnmatch(path, pattern) for pattern in patterns)


def files_to_load(paths: list[str], file: str | None = None) -> list[str]:
    """Safetensors where a repository has both formats; `file` picks one among several checkpoints."""
    if file:
        return [
            path for path in paths if path == file or ("/" not in path and _matches(path, "*.json", "*.txt"))
        ]
    unused = list(NEVER_LOADED)
    if any(_matches(path, "model*.safetensors") for path in paths):
        unused.append("consolidated*")
    if any(path.endswith(".safetensors") and "/" not in path for path in paths):
        # A checkpoint's own code may load a pickle beside the main weights.
        has_code = any(path.endswith(".py") for path in paths)
        unused += ["pytorch_model*", *(() if has_code else PICKLES)]
    return [path for path in paths if not _matches(path, *unused)]


def _wanted(name: str, files: list[RepoFile], file: str | None) -> list[RepoFile]:
    paths = set(files_to_load([entry.path for entry in files], file))
    if file and file not in paths:
        raise UserError(f"{name}: the repository has no file {file}")
    return [entry for entry in files if entry.path in paths]


def _listing(name: str, revision: str | None, file: str | None) -> tuple[list[RepoFile], dict[Path, int]]:
    """The files to load, and the sizes of those that the cache lacks."""
    commit = hub.resolve_commit(name, revision, "model")
    files = _wanted(name, hub.list_files(name, commit, "model"), file)
    store = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=name, repo_type="model"))
    snapshot = store / "snapshots" / commit
    return files, {snapshot / entry.path: entry.size for entry in hub.absent(files, snapshot)}


def require_space_for(checkpoints: Iterable[tuple[str, str | None, str | None]]) -> None:
    """For all of them together. Each is a name, a revision and a file, as `download_checkpoint` takes."""

    def to_fetch(checkpoint: tuple[str, str | None, str | None]) -> dict[Path, int]:
        try:
            with hub.explained(checkpoint[0]):
                return _listing(*checkpoint)[1]
        except UserError:
            return {}  # its own download says why, and the other models go on

    with ThreadPoolExecutor(8) as pool:
        lacking = list(filter(None, pool.map(to_fetch, checkpoints)))
    needed = sum({path: size for sizes in lacking for path, size in sizes.items()}.values())
    hub.require_space(
        f"this run, for {len(lacking)} of its checkpoints,",
        Path(constants.HF_HUB_CACHE),
        needed,
        f"{LARGER_DISK}, or run some of the models with `--config only=a,b`",
    )


def _download(name: str, revision: str | None, file: str | None) -> Path:
    files, lacking = _listing(name, revision, file)
    hub.require_space(name, Path(constants.HF_HUB_CACHE), sum(lacking.values()), LARGER_DISK)
    # By `revision`, not `commit`: the cache then knows the branch when there is no network.
    patterns = [glob.escape(entry.path) for entry in files]
    folder = Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
    hub.require_whole(name, files, folder)
    return folder


def _from_cache(name: str, revision: str | None, file: str | None) -> Path | None:
    try:
        paths = files_to_load([entry.path for entry in get_cached_repo_tree(name, revision=revision)], file)
    except CachedRepoTreeNotFoundError:
        paths = []  # put there by another program: our own downloads begin with the listing
    try:
        patterns = [glob.escape(path) for path in paths]
        return Path(
            snapshot_download(name, revision=revision, allow_patterns=patterns, local_files_only=True)
        )
    except LocalEntryNotFoundError:
        return None


def download_checkpoint(name: str, revision: str | None, file: str | None = None) -> Path:
    """The snapshot's folder, which is named after its commit. With no network, a whole cached one will do."""
    try:
        with hub.explained(name):
            return _download(name, revision, file)
    except hub.Unreachable:
        if folder := _from_cache(name, revision, file):
            return folder
        raise
