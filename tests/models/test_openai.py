import base64
import io
import json
import logging
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from fake_api import FakeApi, Response, completion, error, parts_of, text_of
from PIL import Image
from pydantic import ValidationError

from dynaeval.errors import Unanswered, UserError
from dynaeval.inference.cache import ReplyCache
from dynaeval.media.images import load_pictures
from dynaeval.models.api import OpenAI, completions
from dynaeval.records import Clip, Picture, Reply, Request

KEY = "sk-test-0123456789abcdef"


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.delenv(name, raising=False)


def model_at(url, **settings):
    return OpenAI(**{"name": "m", "backend": "openai", "model": "fake", "base_url": url} | settings)


def request(text="0", context=(), **fields):
    return Request(id=text, kind="text", context=context, text=text, max_new_tokens=16, **fields)


def numbered(count):
    return [request(str(number)) for number in range(count)]


def ask(api, requests, **settings):
    cache = ReplyCache(model_at(api.url, **settings))
    cache.fill(lambda: requests)
    return [cache[one] for one in requests]


def noise(name, size=(40, 30), bands=3, **options):
    pixels = np.random.default_rng(list(name.encode())).integers(0, 256, (size[1], size[0], bands), np.uint8)
    Image.fromarray(pixels).save(name, **options)
    return Picture(name)


def images_of(body):
    urls = [part["url"] for part in parts_of(body, "image_url")]
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


def test_each_request_gets_its_own_reply_and_is_asked_once():
    with FakeApi(lambda body: completion(text_of(body), delay=int(text_of(body)) % 3 / 50)) as api:
        replies = ask(api, numbered(40))
        assert ask(api, numbered(40), concurrency=2, prices={"input": 1, "output": 1}) == replies
    assert [reply.text for reply in replies] == [str(number) for number in range(40)]
    assert len(api.calls) == 40
    assert replies[0].details == {
        "model": "fake-1",
        "decoding": {"temperature": 0, "max_completion_tokens": 16},
    }


def test_the_body_holds_system_prompt_schema_and_options():
    schema = {"type": "object", "properties": {}, "additionalProperties": False}
    with FakeApi() as api:
        asked = request('Say "hi"\u2028', system="Be brief.", schema=json.dumps(schema))
        ask(api, [asked], options={"seed": 1, "temperature": None})
    assert api.calls[0].body == {
        "model": "fake",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": asked.text}],
        "max_completion_tokens": 16,
        "seed": 1,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "reply", "strict": True, "schema": schema},
        },
    }


@pytest.mark.parametrize("max_pixels", [None, 300])
def test_the_server_decodes_the_pixels_that_other_back_ends_get(max_pixels):
    turned = Image.Exif()
    turned[0x0112] = 6
    pictures = (noise("a.jpg"), noise("b.jpg", exif=turned), noise("c.png", bands=4), noise("d.png"))
    pictures += (noise("e.tif", bands=4),)
    with FakeApi() as api:
        ask(api, [request(context=pictures, max_pixels=max_pixels)])
    sent = images_of(api.calls[0].body)
    assert [image.format for image in sent] == ["PNG" if max_pixels else "JPEG", *["PNG"] * 4]
    for image, expected in zip(sent, load_pictures(pictures, max_pixels), strict=True):
        assert np.array_equal(image, expected)
        assert not image.getexif()


def test_jpeg_is_a_choice_with_replies_of_its_own():
    asked = [request(context=(noise("a.png"),))]
    with FakeApi() as api:
        ask(api, asked)
        ask(api, asked, image_format="jpeg")
    assert [images_of(call.body)[0].format for call in api.calls] == ["PNG", "JPEG"]


@pytest.mark.parametrize(("room", "expected"), [(2**20, "abc"), (10, "abcb")])
def test_an_image_is_encoded_once_while_there_is_room(monkeypatch, room, expected):
    encoded, original = [], completions.encoded
    monkeypatch.setattr(completions, "KEPT_IMAGE_BYTES", room)
    monkeypatch.setattr(
        completions, "encoded", lambda *given: encoded.append(given[0].path[0]) or original(*given)
    )
    a, b, c = (noise(f"{name}.png") for name in "abc")
    requests = [request(str(at), context) for at, context in enumerate([(a, b), (a, b), (c,), (b, c)])]
    with FakeApi() as api:
        list(model_at(api.url).answer(iter(requests)))
    assert "".join(encoded) == expected


def test_frames_carry_their_true_times():
    clip = Clip((noise("a.png"), noise("b.png")), (0, 1800), 1801, 30)
    with FakeApi() as api:
        ask(api, [request(context=(clip,))])
    assert "60.00 s" in text_of(api.calls[0].body)
    assert len(images_of(api.calls[0].body)) == 2


def test_calls_that_time_out_are_not_cached_and_the_next_run_makes_just_those():
    slow = {"2", "9", "17"}
    with FakeApi(lambda body: completion("A", delay=60 * (text_of(body) in slow))) as api:
        with pytest.raises(Unanswered, match=r"(?s)3 calls failed.*`timeout`.*items .*17"):
            ask(api, numbered(20), timeout=2, retries=0)
        slow.clear()
        api.calls.clear()
        ask(api, numbered(20))
    assert sorted(text_of(call.body) for call in api.calls) == ["17", "2", "9"]


def test_filters_refusals_and_null_content_are_replies():
    responses = [
        error(400, "content_filter"),
        completion(None, "content_filter"),
        completion(None, refusal="I won't."),
        completion(None),
        completion("It is", "length"),
        "B",
    ]
    with FakeApi(lambda body: responses[int(text_of(body))]) as api:
        replies = ask(api, numbered(6))
    assert [(reply.status, reply.text, reply.finish_reason) for reply in replies] == [
        ("refused", "", "content_filter"),
        ("refused", "", "content_filter"),
        ("refused", "I won't.", "stop"),
        ("ok", "", "stop"),
        ("truncated", "It is", "length"),
        ("ok", "B", "stop"),
    ]
    assert len(api.calls) == 6


@pytest.mark.parametrize("failure", [error(429, "insufficient_quota"), error(401), error(404)])
def test_what_will_never_pass_stops_the_run_and_keeps_replies_in_flight(failure):
    both_asked = threading.Barrier(2, timeout=20)

    def respond(body):
        both_asked.wait()
        return completion("A", delay=0.5) if text_of(body) == "0" else failure

    with FakeApi(respond) as api, pytest.raises(Unanswered, match=f"(?s)stopped early.*{failure.status}"):
        ask(api, numbered(50), concurrency=2)
    assert len(api.calls) == 2
    assert ReplyCache(model_at(api.url))[request("0")].text == "A"


def test_a_rate_limit_is_waited_out():
    responses, times = iter([error(429, "rate_limit_exceeded", retry_after=0.3), error(503), "A"]), []
    with FakeApi(lambda body: times.append(time.monotonic()) or next(responses)) as api:
        assert ask(api, numbered(1))[0].text == "A"
    assert times[1] - times[0] >= 0.3


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (error(500), "500"),
        (error(429), "`concurrency`"),
        (error(400, message="Unknown field: sed"), "sed.*`options`"),
        (Response(b"<html>Sign in</html>"), "not a chat completion"),
        (Response({"choices": []}), "not a chat completion"),
        (completion("The answer", "abort"), "abort"),
    ],
)
def test_a_server_that_keeps_failing_is_given_up_on(failure, advice):
    with FakeApi(lambda body: failure) as api, pytest.raises(Unanswered, match=advice):
        ask(api, numbered(200), concurrency=2, retries=0)
    assert len(api.calls) < 15
    assert not ReplyCache(model_at(api.url)).places


def test_a_server_that_has_gone_is_named():
    with FakeApi() as api:
        pass
    with pytest.raises(Unanswered, match=f"(?s)127.0.0.1:{api.server_port}.*no connection"):
        ask(api, numbered(200), retries=0)


def test_an_unreadable_image_is_named_and_earlier_replies_are_kept():
    Path("bad.png").write_text("not an image")
    with FakeApi() as api, pytest.raises(UserError, match=r"bad\.png"):
        ask(api, [*numbered(3), request(context=(Picture("bad.png"),))])
    assert len(ReplyCache(model_at(api.url)).places) == 3


def test_replies_come_before_slow_calls_end_and_requests_are_read_as_needed():
    requests = iter(numbered(1000))
    with FakeApi(lambda body: completion("A", delay=0 if text_of(body) == "2" else 60)) as api:
        answers = model_at(api.url, concurrency=4).answer(requests)
        assert next(answers)[0].text == "2"
        answers.close()
    assert len(list(requests)) > 980


def test_a_model_that_refuses_temperature_is_asked_as_a_reasoning_model():
    refusal = error(
        400, "unsupported_value", "Only the default temperature is supported.", param="temperature"
    )
    with FakeApi(lambda body: refusal if "temperature" in body else "A") as api:
        replies = ask(api, numbered(5), concurrency=1, reasoning_tokens=1000)
        assert len(api.calls) == 6
        ask(api, numbered(5), reasoning=True)
        assert len(api.calls) == 11
        with pytest.raises(Unanswered, match="temperature"):
            ask(api, numbered(1), options={"temperature": 0.5})
    assert [reply.details["decoding"] for reply in replies] == [{"max_completion_tokens": 1016}] * 5


def test_a_reply_that_reasoning_used_up_is_asked_again_with_room():
    def respond(body):
        usage = {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 511}
        has_room = body["max_completion_tokens"] > 500
        return completion("A", usage=usage) if has_room else completion(None, "length")

    with FakeApi(respond) as api:
        [reply] = ask(api, numbered(1))
        [starved] = ask(api, numbered(1), reasoning_tokens=100)
    assert (reply.text, reply.output_tokens, reply.details["reasoning_tokens"]) == ("A", 501, 500)
    assert starved.status == "truncated"


def test_cost_follows_the_prices():
    reply = Reply(input_tokens=1000, output_tokens=100, details={"cached_tokens": 400})
    prices = {"input": 2, "output": 8}
    assert model_at(None, prices=prices).cost(reply) == pytest.approx(0.0028)
    assert model_at(None, prices=prices | {"cached_input": 0.5}).cost(reply) == pytest.approx(0.0022)
    assert model_at(None).cost(reply) is None
    assert model_at(None, prices=prices).cost(Reply()) is None


def test_a_third_party_gets_only_the_key_that_is_named(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"authorization: Bearer {KEY}\nX-Gateway: {KEY}")
    with FakeApi() as api:
        ask(api, [request("1")])
        ask(api, [request("2")], api_key_env="OPENAI_API_KEY")
    assert KEY not in str(api.calls[0])
    assert api.calls[1].headers["authorization"] == f"Bearer {KEY}"


def test_the_environments_server_gets_the_environments_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    with FakeApi() as api:
        monkeypatch.setenv("OPENAI_BASE_URL", api.url)
        ask(api, numbered(1), base_url=None)
    assert api.calls[0].headers["authorization"] == f"Bearer {KEY}"


def test_missing_keys_are_problems():
    for url in (None, "https://api.openai.com/v1"):
        assert model_at(url).problems() == ["the environment variable OPENAI_API_KEY is not set"]
    for url in ("http://localhost:8000/v1", "https://api.openai.com.example/v1", "http://api.openai.com/v1"):
        assert model_at(url).key_variable is None
        assert model_at(url).problems() == []
    assert "NO_SUCH_KEY" in model_at("http://localhost/v1", api_key_env="NO_SUCH_KEY").problems()[0]


@pytest.mark.parametrize("status", [400, 401, 403, 500])
def test_a_key_that_the_server_echoes_goes_nowhere(monkeypatch, caplog, status):
    monkeypatch.setenv("MY_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    echoes = [f"Your key is {KEY}", error(status, message=f"Bad key {KEY}")]
    with FakeApi(lambda body: echoes[int(text_of(body))]) as api, pytest.raises(Unanswered) as raised:
        ask(api, numbered(2), api_key_env="MY_KEY", concurrency=1, retries=1)
    kept = "".join(path.read_text() for path in Path().rglob("*.json*"))
    assert "Your key is [key]" in kept
    assert KEY not in kept + caplog.text + str(raised.getrepr(style="native"))


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": "localhost:8000"},
        {"base_url": "http://me:secret@localhost/v1"},
        {"base_url": "http://localhost/v1?key=secret"},
        {"api_key_env": KEY},
        {"options": {"stream": True}},
        {"options": {"extra_headers": {"x-auth": "abc"}}},
        {"options": {"user": KEY}},
        {"base_url_env": "SERVER", "base_url": "http://localhost/v1"},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValidationError, match=next(iter(settings))):
        model_at(None, **settings)
