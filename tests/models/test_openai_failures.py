"""Odd replies, items that a server cannot take, token limits, and addresses that hold secrets."""

import json
import logging
from pathlib import Path

import pytest
from fake_api import FakeApi, Response, completion, error, text_of
from pydantic import ValidationError

from dynaeval.errors import Unanswered
from dynaeval.inference.cache import ReplyCache
from dynaeval.models.api import OpenAI
from dynaeval.records import Reply, Request
from dynaeval.settings import Effect

TOKEN = "f3A9c1D7e5B2a8C4d6E0"
QUICKLY = {"retry-after-ms": "1"}


def model_at(url, **settings):
    return OpenAI(**{"name": "m", "backend": "openai", "model": "fake", "base_url": url} | settings)


def request(text="0", limit=128, **fields):
    return Request(id=f"item-{text}", kind="text", context=(), text=text, max_new_tokens=limit, **fields)


def numbered(count, **fields):
    return [request(str(number), **fields) for number in range(count)]


def answers(api, requests, **settings):
    return {asked.text: reply for asked, reply in model_at(api.url, **settings).answer(iter(requests))}


@pytest.mark.parametrize(
    "broken",
    [
        completion("The ans", "network_error"),
        completion("", "insufficient_system_resource"),
        completion("The ans", "server_overloaded"),
        completion(None, "never_seen_before"),
        completion(None, None),
        Response({"choices": [{"error": {"code": 502, "message": "Upstream"}}]}),
        Response({"choices": [{"finish_reason": "stop"}]}),
        Response(completion("The ans").body | {"error": {"message": "Upstream"}}),
        Response({"error": "Busy"}),
    ],
)
def test_an_error_under_http_200_is_asked_again(broken):
    responses = iter([Response(broken.body, headers=QUICKLY), "B"])
    with FakeApi(lambda body: next(responses)) as api:
        assert answers(api, numbered(1))["0"].text == "B"
    with FakeApi(lambda body: broken) as api, pytest.raises(Unanswered, match="item-0"):
        answers(api, numbered(1), retries=0)


@pytest.mark.parametrize(
    ("response", "status", "text"),
    [
        (completion("", "sensitive"), "refused", ""),
        (completion("", "SAFETY"), "refused", ""),
        (completion(None, "content_filter: PROHIBITED_CONTENT"), "refused", ""),
        (completion([{"type": "refusal", "refusal": "No."}]), "refused", "No."),
        (completion("It", "model_context_window_exceeded"), "truncated", "It"),
        (completion("It", "MAX_TOKENS"), "truncated", "It"),
        (completion("It", "model_length"), "truncated", "It"),
        (completion(None, "length", reasoning_content="A, or"), "truncated", ""),
        (completion("B", "end_turn"), "ok", "B"),
        (completion("B", "never_seen_before"), "ok", "B"),
        (completion("B", None), "ok", "B"),
        (completion(None, reasoning_content="B"), "ok", "B"),
        (completion("\n", reasoning="B"), "ok", "B"),
        (completion("B", reasoning_content="A?"), "ok", "B"),
        (
            completion([{"type": "text", "text": "It is "}, {"type": "output_text", "text": "B"}]),
            "ok",
            "It is B",
        ),
        (completion([{"type": "thinking", "thinking": [{"type": "text", "text": "A?"}]}, "B"]), "ok", "B"),
        (Response(json.dumps(completion("B \ud83d").body).encode()), "ok", "B \ufffd"),
        (Response(json.dumps(completion("B @").body).encode().replace(b"@", b"\xf0")), "ok", "B \ufffd"),
    ],
)
def test_each_servers_words_are_read(response, status, text):
    with FakeApi(lambda body: response) as api:
        cache = ReplyCache(model_at(api.url))
        cache.fill(lambda: numbered(1))
    reply = cache[request()]
    assert (reply.status, reply.text) == (status, text)
    assert cache.model.reread(reply) == reply


def test_what_was_once_cached_as_ok_is_read_by_the_same_rules():
    reread = model_at(None).reread
    assert reread(Reply(text="The ans", finish_reason="network_error")) is None
    assert reread(Reply(finish_reason="stop", details={"reasoned": True})) is None
    assert reread(Reply()) is None
    assert reread(Reply(finish_reason="sensitive")).status == "refused"
    assert reread(Reply(text="It", finish_reason="max_tokens")).status == "truncated"


def test_timeout_bounds_a_call_that_drips_spaces():
    responses = iter([Response(completion("A").body, spaces=10**6), Response(completion("B").body, spaces=2)])
    with FakeApi(lambda body: next(responses)) as api:
        assert answers(api, numbered(1), timeout=1, retries=1)["0"].text == "B"


@pytest.mark.parametrize("status", [400, 413, 422, 500])
@pytest.mark.parametrize("bad", [{7}, {59}, set(range(35)), set(range(60))])
def test_bad_items_fail_and_the_rest_are_asked(status, bad):
    bad = set(map(str, bad))
    with FakeApi(lambda body: error(status, message="Too big") if text_of(body) in bad else "B") as api:
        replies = answers(api, numbered(60), retries=0)
    assert len(replies) == 60
    assert {text for text, reply in replies.items() if reply.status == "failed"} == bad
    assert f"{status}: Too big" in replies[min(bad)].finish_reason


def test_a_500_that_does_not_come_again_is_no_failure():
    responses = iter([error(500)] * 3)
    with FakeApi(lambda body: next(responses, "B")) as api:
        assert [reply.text for reply in answers(api, numbered(5), retries=0).values()] == ["B"] * 5


@pytest.mark.parametrize("failure", [error(429), error(503), completion("", "network_error")])
def test_an_outage_is_never_a_failed_item_and_blocks_no_other(failure):
    replies = []
    with (
        FakeApi(lambda body: failure if text_of(body) in map(str, range(20)) else "B") as api,
        pytest.raises(Unanswered, match=r"(?s)20 calls failed.*item-0"),
    ):
        replies += model_at(api.url, retries=0, concurrency=1).answer(iter(numbered(30)))
    assert [reply.text for _, reply in replies] == ["B"] * 10


@pytest.mark.parametrize("status", [400, 500])
def test_a_server_that_turns_to_refusing_everything_fails_no_item(status):
    responses, replies = iter("BBB"), []
    with (
        FakeApi(lambda body: next(responses, error(status))) as api,
        pytest.raises(Unanswered, match="early"),
    ):
        replies += model_at(api.url, retries=0, concurrency=1).answer(iter(numbered(100)))
    assert [reply.status for _, reply in replies] == ["ok"] * 3
    assert len(api.calls) == 3 + 10 + 1


def limited_to(context, prompt):
    def respond(body):
        if body.get("max_completion_tokens", 0) + prompt > context:
            return error(400, message=f"This model's maximum context length is {context} tokens.")
        return completion("It", "length", usage={"prompt_tokens": prompt, "completion_tokens": 1})

    return respond


def limits_sent(api):
    return [call.body.get("max_completion_tokens") for call in api.calls]


def test_a_soft_limit_that_is_too_large_is_dropped_for_the_job():
    with FakeApi(limited_to(4096, prompt=100)) as api, model_at(api.url).loaded() as answer:
        replies = [next(answer(iter([request(limit=n, soft_limit=True)])))[1] for n in (8192, 8192, 2048)]
    assert limits_sent(api) == [8192, None, None, 2048]
    assert [reply.details.get("no_more_room") for reply in replies] == [True, True, None]


def test_a_long_prompt_does_not_cost_the_others_their_limit():
    with FakeApi(limited_to(100_000, prompt=99_990)) as api:
        answers(api, numbered(2, soft_limit=True), concurrency=1)
    assert limits_sent(api) == [128, None, 128, None]


def test_a_users_limit_that_is_too_large_stops_the_job():
    with FakeApi(limited_to(4096, prompt=100)) as api, pytest.raises(Unanswered, match="max_new_tokens"):
        answers(api, numbered(2, limit=8192))
    assert None not in limits_sent(api)


def test_our_room_for_reasoning_may_exceed_the_context():
    with FakeApi(limited_to(4096, prompt=100)) as api:
        assert answers(api, numbered(1), reasoning=True)["0"].text == "It"


def test_a_full_context_has_no_more_room():
    with FakeApi(lambda body: completion(None, "model_context_window_exceeded")) as api:
        assert answers(api, numbered(1, soft_limit=True))["0"].details["no_more_room"]
    assert len(api.calls) == 1


@pytest.mark.parametrize(
    ("settings", "is_set"),
    [
        ({}, False),
        ({"options": {"max_tokens": None, "seed": 1}}, False),
        ({"options": {"max_tokens": 5}}, True),
        ({"options": {"max_completion_tokens": 5}}, True),
        ({"reasoning_tokens": 16384}, True),
        ({"max_new_tokens": 5}, True),
    ],
)
def test_whose_limit_it_is_reaches_the_job(settings, is_set):
    assert OpenAI(**model_at(None, **settings).as_dict()).limit_is_set("text") == is_set


def test_a_users_max_tokens_is_the_only_limit_sent():
    with FakeApi() as api:
        assert answers(api, numbered(1), options={"max_tokens": 5})["0"].details["decoding"] == {
            "temperature": 0,
            "max_tokens": 5,
        }


@pytest.mark.parametrize(
    "path",
    [
        f"/{TOKEN}/v1",
        "/v1/sk-abc123",
        "/proxy/550e8400-e29b-41d4-a716-446655440000/v1",
        "/token/hunter2/v1",
        "/SECRETVALUE/v1",
        "/t/qhzkvbnwpxjdlmrtyfgsca/v1",
    ],
)
def test_a_token_in_base_url_is_refused(path):
    with pytest.raises(ValidationError, match="base_url_env"):
        model_at(f"https://gateway.example{path}")


@pytest.mark.parametrize(
    "path",
    [
        "",
        "/v1beta/openai",
        "/openai/deployments/gpt4o20241120",
        "/api/paas/v4",
        "/compatible-mode/v1",
        "/Qwen/Qwen2.5-VL-72B-Instruct-AWQ/v1",
        "/InternVL3_5-241B-A28B/paligemma2/claude-sonnet-4-20250514/v1",
        "/v1/projects/123456789012/locations/us-central1/endpoints/openapi",
    ],
)
def test_ordinary_paths_are_taken(path):
    assert model_at(f"https://gateway.example{path}").identity()["server"] == f"gateway.example{path}"


@pytest.mark.parametrize("variable", ["OPENAI_BASE_URL", "MY_SERVER"])
@pytest.mark.parametrize("address", [f"http://HOST/{TOKEN}/v1", f"http://me:{TOKEN}@HOST/v1"])
def test_a_token_in_the_environments_address_is_written_nowhere(monkeypatch, caplog, variable, address):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("OPENAI_API_KEY", "the-key-for-openai")
    echoes = [f"You came by {TOKEN}", error(404, message=f"Cannot POST /{TOKEN}/v1")]
    with FakeApi(lambda body: echoes[int(text_of(body))], probe=lambda body: echoes[0]) as api:
        monkeypatch.setenv(variable, address.replace("HOST", f"127.0.0.1:{api.server_port}"))
        model = model_at(
            None, base_url_env=None if variable == "OPENAI_BASE_URL" else variable, concurrency=1
        )
        with pytest.raises(Unanswered, match="404") as raised:
            ReplyCache(model).fill(lambda: numbered(2))
    written = "".join(f"{path}{path.read_text()}" for path in Path().rglob("*") if path.is_file())
    assert "You came by [key]" in written
    assert TOKEN not in f"{written}{caplog.text}{raised.value}{model.as_dict()}{model.outside_state()}"
    assert variable == "OPENAI_BASE_URL" or "the-key-for-openai" not in str(api.calls)


def test_an_address_keeps_its_replies_when_it_moves_to_the_environment(monkeypatch):
    model = model_at(None, base_url_env="MY_SERVER")
    assert model.url == ""
    assert "MY_SERVER" in model.problems()[0]
    monkeypatch.setenv("MY_SERVER", "http://localhost:1/team/v1")
    assert model.identity() == model_at("http://localhost:1/team/v1").identity()
    before = model.outside_state()
    monkeypatch.setenv("MY_SERVER", "http://localhost:1/other/v1")
    assert model.outside_state() != before


def test_how_calls_are_made_and_priced_changes_no_reply():
    running = {
        "concurrency": 2,
        "timeout": 3,
        "retries": 0,
        "api_key_env": "KEY",
        "prices": {"input": 1, "output": 1},
    }
    assert model_at(None, **running).without(Effect.RUNNING) == model_at(None).without(Effect.RUNNING)
    assert "image_format" in model_at(None, image_format="jpeg").without(Effect.RUNNING)
