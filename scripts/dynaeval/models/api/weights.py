"""Which weights a server has, since its address and the model's name do not say.

Each set of weights that was seen is a generation, with its replies to a few probes and a cache folder of
its own. Only the start of a run changes the generation, so that all jobs of a run use the same one.
"""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import Struct, field

from dynaeval.errors import Unanswered
from dynaeval.models.api.comparison import Samples, differs, weights_differ
from dynaeval.records import Reply, Request
from dynaeval.storage.files import digest, read_json, write_json
from dynaeval.storage.layout import CACHE

if TYPE_CHECKING:
    from dynaeval.models.api import OpenAI
    from dynaeval.models.api.probes import Prober

FIRST = ""  # the generation that 0.1.0's replies belong to
REQUESTS_CONSIDERED = 200
RECENT_SECONDS = 30
FIRST_TIMEOUT, SHORTEST_TIMEOUT = 120, 20
log = logging.getLogger(__name__)


class Generation(Struct):
    samples: Samples = {}
    is_mixed: bool = False  # the server changed weights in the middle of a job, so it is never used again


class State(Struct):
    current: str = FIRST
    generations: dict[str, Generation] = field(default_factory=lambda: {FIRST: Generation()})
    probes: list[str] = []
    has_pictures: bool = False
    refused: list[str] = []  # fields of a probe that the server does not take
    timeout: float = FIRST_TIMEOUT
    checked_at: float = 0
    is_unchecked: bool = False
    # While replies older than this record wait to be compared: the jobs that were seen to have none.
    jobs_without_old_replies: list[str] | None = None


def _matches(generation: Generation, prober: "Prober", strictly: bool = False) -> bool:
    old = generation.samples
    if generation.is_mixed:
        return False
    answered = [name for name in old if prober.sample(name, 1)]
    if old and not answered:
        raise Unanswered("it takes none of the probes")
    if not any(differs(old[name], prober.samples[name]) for name in answered):
        return bool(old) or not strictly
    for name in answered:
        prober.sample(name, 2)
    return not strictly and not weights_differ(old, prober.samples)


class WeightsRecord:
    def __init__(self, model: "OpenAI") -> None:
        self.model, self.name = model, digest(model.first_identity())
        self.folder = CACHE / "weights" / self.name
        self.path, self.probe_folder = self.folder / "state.json", self.folder / "probes"

    def read(self) -> State:
        return read_json(self.path, State) if self.path.exists() else State()

    @contextmanager
    def _editing(self) -> Iterator[State]:
        """Jobs that start together wait here, and then find the first one's check."""
        from filelock import FileLock

        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            state = self.read()
            yield state
            write_json(self.path, state)
            used = {name for generation in state.generations.values() for name in generation.samples}
            for path in self.probe_folder.glob("*.json"):
                if path.stem not in (*used, *state.probes):
                    path.unlink()

    def _complete(self, state: State, prober: "Prober") -> None:
        """Give the current generation two samples of every probe: the second shows the server's noise."""
        from dynaeval.models.api.probes import OPEN_ENDED, ProbeFiles

        generation, samples = state.generations[state.current], {}
        for name in state.probes:
            known = generation.samples.get(name, [])
            try:
                samples[name] = known if len(known) > 1 else prober.sample(name, 2)
            except Unanswered:
                if not any(samples.values()):
                    raise
        if not any(samples.values()):
            state.probes = ProbeFiles(self.model, self.probe_folder).add(OPEN_ENDED)
            samples = {name: prober.sample(name, 2) for name in state.probes}
        if not any(samples.values()):
            raise Unanswered("it takes none of the probes")
        generation.samples = {name: found for name, found in samples.items() if found}

    def _switch(self, state: State, prober: "Prober") -> None:
        earlier = (
            name
            for name, generation in reversed(state.generations.items())
            if name != state.current and _matches(generation, prober, strictly=True)
        )
        found = next(earlier, None)
        # Not a count: after the record is deleted, a number would lead to other weights' replies.
        state.current = os.urandom(6).hex() if found is None else found
        state.generations.setdefault(state.current, Generation())
        outcome = "its questions are asked again" if found is None else "their earlier replies are used"
        log.warning("%s: the weights at %s have changed; %s", self.model.name, self.model.service, outcome)

    def _verify(self, state: State, may_switch: bool) -> bool:
        """False if the server has other weights than the current generation's. An outage is only noted."""
        from dynaeval.models.api.connection import Connection
        from dynaeval.models.api.probes import Prober

        state.checked_at = 0
        try:
            if problems := self.model.problems():
                raise Unanswered("; ".join(problems))
            with Connection(self.model, min(self.model.timeout, state.timeout), retries=0) as connection:
                prober = Prober(connection, self.probe_folder, state.refused)
                if not _matches(state.generations[state.current], prober):
                    if not may_switch:
                        return False
                    self._switch(state, prober)
                self._complete(state, prober)
        except Unanswered as error:
            log.warning("%s: the server's weights could not be checked: %s", self.model.name, error)
            state.is_unchecked = True
        else:
            state.is_unchecked, state.checked_at = False, time.time()
            state.timeout = max(SHORTEST_TIMEOUT, 5 * prober.slowest)
            # A server that has given log-probabilities before is asked for them again.
            samples = state.generations[state.current].samples.values()
            if not any(found[0].tokens for found in samples):
                state.refused = prober.refused
        return True

    def _changed_meanwhile(self) -> Unanswered:
        return Unanswered(
            f"{self.model.name}: the weights at {self.model.service} changed during this run; "
            "run again, so that all its replies come from the new ones"
        )

    def check(self) -> None:
        if self.path.exists():
            with self._editing() as state:
                self._verify(state, may_switch=True)

    def confirm(self, requests: Iterable[Request], cached: Callable[[Request], Reply | None]) -> None:
        from dynaeval.models.api.probes import ProbeFiles

        if not (considered := list(islice(requests, REQUESTS_CONSIDERED))):
            return
        files, job = ProbeFiles(self.model, self.probe_folder), digest(considered[0].id + considered[0].text)
        has_pictures = any(not isinstance(part, str) for request in considered for part in request.context)
        with self._editing() as state:
            is_first = not self.path.exists()
            if is_first and any(CACHE.glob(f"replies-*/{self.name}/*.jsonl")):
                state.jobs_without_old_replies = []
            # Text alone would miss a change to the vision tower.
            if is_first or (has_pictures and not state.has_pictures):
                state.probes, state.has_pictures = files.choose(considered), has_pictures
                state.checked_at, state.timeout = 0, FIRST_TIMEOUT
            waiting = state.jobs_without_old_replies
            if waiting is not None and job not in waiting and state.current == FIRST:
                if replays := files.replays(considered, cached):
                    state.generations[FIRST].samples, state.jobs_without_old_replies = replays, None
                    state.checked_at, state.timeout = 0, FIRST_TIMEOUT
                else:
                    waiting.append(job)
            is_recent = abs(time.time() - state.checked_at) < RECENT_SECONDS
            is_same = is_recent or self._verify(state, may_switch=is_first)
        if not is_same:
            raise self._changed_meanwhile()

    def check_after_answers(self, server_was_lost: bool) -> None:
        """A server that went away in a job, or could not be checked before it, may have other weights."""
        if not self.path.exists() or not (server_was_lost or self.read().is_unchecked):
            return
        with self._editing() as state:
            if not (is_same := self._verify(state, may_switch=False)):
                state.generations[state.current].is_mixed = True
        if not is_same:
            raise self._changed_meanwhile()
