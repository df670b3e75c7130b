"""Replies kept by content, so that nothing is asked twice.

Each process appends to a file of its own and reads everyone's. That needs no lock, so it holds on a shared
file system, and a kill or a full disk can tear only a last line, which is then asked again.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace
from tqdm import tqdm

from dynaeval.errors import Unanswered
from dynaeval.files import digest, file_digest, write_json
from dynaeval.gpus import claim_gpus
from dynaeval.layout import CACHE
from dynaeval.media.content import content_of
from dynaeval.media.images import PREPROCESSING_VERSION
from dynaeval.models.base import Model
from dynaeval.records import Reply, Request

FORMAT = 1
log = logging.getLogger(__name__)


class Line(msgspec.Struct):
    key: str
    reply: Reply


class ReplyCache:
    def __init__(self, model: Model, root: Path = CACHE) -> None:
        self.model = model
        self.identity = model.identity()
        self.folder = root / f"replies-v{FORMAT}" / digest(self.identity)
        self.file_digest = lru_cache(maxsize=2**16)(file_digest)
        self.context_digest = lru_cache(maxsize=64)(
            lambda parts: digest([content_of(part, self.file_digest) for part in parts])
        )
        self.places: dict[str, tuple[Path, int]] = {}
        self.decode = msgspec.json.Decoder(Line).decode
        for path in sorted(self.folder.glob("*.jsonl")):
            self._index(path)

    def _index(self, path: Path) -> None:
        offset = 0
        with path.open("rb") as file:
            for line in file:
                try:
                    self.places.setdefault(self.decode(line).key, (path, offset))
                except (msgspec.DecodeError, UnicodeDecodeError):
                    log.debug("%s: skipped a torn line at byte %d", path, offset)
                offset += len(line)

    def key(self, request: Request) -> str:
        asked = replace(request, id="", context=(), soft_limit=False)
        return digest([PREPROCESSING_VERSION, self.context_digest(request.context), asked])

    def __contains__(self, request: Request) -> bool:
        return self.key(request) in self.places

    def __getitem__(self, request: Request) -> Reply:
        path, offset = self.places[self.key(request)]
        with path.open("rb") as file:
            file.seek(offset)
            return self.decode(file.readline()).reply

    def missing(self, requests: Iterable[Request]) -> Iterator[Request]:
        """The requests that have no reply yet, each once."""
        seen = set()
        for request in requests:
            if (key := self.key(request)) not in self.places and key not in seen:
                seen.add(key)
                yield request

    def fill(self, requests: Callable[[], Iterable[Request]], label: str = "") -> None:
        """Ask the model for what is missing. `requests` is called twice, so that none are held in memory."""
        total = sum(1 for _ in self.missing(requests()))
        log.info("%s: %d requests to make", label or self.model.name, total)
        if not total:
            return
        if problems := self.model.problems():
            raise Unanswered(f"{self.model.name}: {'; '.join(problems)}")
        claim_gpus()
        write_json(self.folder / "model.json", self.identity)
        path, before = self.folder / f"{os.urandom(8).hex()}.jsonl", len(self.places)
        answers = self.model.answer(self.missing(requests()))
        with path.open("xb") as file:
            for request, reply in tqdm(answers, label or self.model.name, total, unit="reply", mininterval=2):
                key, offset = self.key(request), file.tell()
                file.write(msgspec.json.encode(Line(key, reply)) + b"\n")
                file.flush()
                self.places[key] = (path, offset)
        if left := total - (len(self.places) - before):
            raise Unanswered(f"{self.model.name}: {left} requests got no reply; run again to ask for them")
