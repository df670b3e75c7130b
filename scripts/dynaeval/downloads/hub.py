"""Downloads from the Hugging Face Hub."""

from pathlib import Path

from huggingface_hub import snapshot_download


def download_checkpoint(name: str, revision: str | None) -> Path:
    """The snapshot's folder, which is named after its commit."""
    return Path(snapshot_download(name, revision=revision, ignore_patterns=["onnx/*", "*.h5", "*.msgpack"]))
