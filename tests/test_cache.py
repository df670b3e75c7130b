import resource
import shutil
from multiprocessing import get_context
from pathlib import Path

import pytest
from msgspec.structs import replace
from PIL import Image

from dynaeval.errors import Unanswered
from dynaeval.inference.cache import ReplyCache
from dynaeval.models.base import Model
from dynaeval.records import Clip, Picture, Reply, Request


class Echo(Model):
    """Notes each call in the file `asked`."""

    def identity(self):
        return {"model": self.model}

    def answer(self, requests):
        for request in requests:
            if request.text == "outage":
                raise Unanswered("the server is down")
            with Path("asked").open("a") as file:
                print(request.id, file=file)
            if request.text != "dropped":
                yield request, Reply(text=f"é\n{request.text}")


ECHO = Echo(name="echo", backend="echo", model="one")


def request(text, *context):
    return Request(id=text, kind="text", context=context, text=text)


def newly_asked(*requests, model=ECHO):
    Path("asked").write_text("")
    cache = ReplyCache(model)
    cache.fill(lambda: requests)
    assert [cache[one].text for one in requests] == [f"é\n{one.text}" for one in requests]
    return Path("asked").read_text().split()


def test_each_request_is_asked_once():
    assert newly_asked(request("a"), request("b"), replace(request("a"), id="twin")) == ["a", "b"]
    assert newly_asked(request("b"), request("c")) == ["c"]
    assert newly_asked(request("a"), model=ECHO.model_copy(update={"name": "other", "shards": 2})) == []
    assert newly_asked(request("a"), model=ECHO.model_copy(update={"model": "two"})) == ["a"]


@pytest.mark.parametrize("field", sorted({*Request.__struct_fields__} - {"id", "soft_limit"}))
def test_every_field_of_a_request_is_in_its_key(field):
    cache = ReplyCache(ECHO)
    assert cache.key(replace(request("a"), **{field: ("changed",)})) != cache.key(request("a"))


@pytest.mark.parametrize("shown", [Picture, lambda path: Clip((Picture(path),), (0,), 1)])
def test_media_count_by_their_bytes_and_not_their_place(shown):
    Path("here").write_bytes(b"pixels")
    assert newly_asked(request("a", shown("here"))) == ["a"]
    shutil.move("here", "there")
    assert newly_asked(request("a", shown("there"))) == []
    Path("there").write_bytes(b"pixelz")
    assert newly_asked(request("a", shown("there"))) == ["a"]


def test_the_same_raw_bytes_in_another_shape_are_another_image():
    for name, size in {"wide.png": (64, 16), "tall.png": (16, 64)}.items():
        Image.frombytes("L", size, bytes(range(256)) * 4).save(name)
        assert newly_asked(request("a", Picture(name))) == ["a"]


def test_a_write_torn_at_any_byte_loses_only_its_own_reply():
    newly_asked(request("a"), request("b"))
    (file,) = Path("cache").rglob("*.jsonl")
    first, second = file.read_bytes().splitlines(keepends=True)
    for length in range(len(second) - 1):
        for filling in (b"", bytes(64)):  # a crashed file system leaves zeros
            file.write_bytes(first + second[:length] + filling)
            assert list(ReplyCache(ECHO).missing([request("a"), request("b")])) == [request("b")]
    assert newly_asked(request("a"), request("b")) == ["b"]
    assert newly_asked(request("a"), request("b")) == []


@pytest.mark.parametrize(("text", "message"), [("outage", "is down"), ("dropped", "1 requests got no reply")])
def test_a_failure_is_not_kept_and_what_came_before_it_is(text, message):
    with pytest.raises(Unanswered, match=message):
        ReplyCache(ECHO).fill(lambda: [request("a"), request(text)])
    assert list(ReplyCache(ECHO).missing([request("a"), request(text)])) == [request(text)]


def test_a_model_with_nothing_to_answer_is_not_loaded_and_takes_no_gpu(monkeypatch):
    newly_asked(request("a"))
    monkeypatch.setattr(Echo, "answer", lambda *_: pytest.fail("it was loaded"))
    monkeypatch.setattr("dynaeval.inference.cache.claim_gpus", lambda: pytest.fail("it took a GPU"))
    assert newly_asked(request("a")) == []


def test_a_disk_that_fills_within_a_reply_keeps_the_earlier_ones():
    requests = [replace(request(letter * 1000), id=letter) for letter in "abcd"]

    def job():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
        with pytest.raises(OSError, match="too large"):
            ReplyCache(ECHO).fill(lambda: requests)

    process = get_context("fork").Process(target=job)
    process.start()
    process.join()
    assert process.exitcode == 0
    assert newly_asked(*requests) == ["c", "d"]


def test_jobs_write_at_once():
    requests = [request(f"{number}{'x' * 5000}") for number in range(200)]
    context = get_context("fork")
    start = context.Barrier(4)

    def job(own):
        cache = ReplyCache(ECHO)
        start.wait()
        cache.fill(lambda: own)

    jobs = [context.Process(target=job, args=[requests[at : at + 80]]) for at in (0, 40, 80, 120)]
    for one in jobs:
        one.start()
    for one in jobs:
        one.join()
    assert [one.exitcode for one in jobs] == [0] * 4
    assert newly_asked(*requests) == []
