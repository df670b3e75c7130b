"""A server that is restarted on other weights, under the same name."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from fake_api import FakeApi, completion, error, parts_of, text_of
from PIL import Image

from dynaeval.errors import Unanswered
from dynaeval.inference.cache import ReplyCache
from dynaeval.models.api import OpenAI, weights
from dynaeval.records import Picture, Request


def model_at(url, **settings):
    return OpenAI(**{"name": "m", "backend": "openai", "model": "fake", "base_url": url} | settings)


def questions(count=12, context=(), topic="Question"):
    return [
        Request(id=f"{topic}{n}", kind="choice", context=context, text=f"{topic} {n}", max_new_tokens=8)
        for n in range(count)
    ]


def serving(respond):
    """One set of weights answers both questions and probes."""
    return FakeApi(respond, probe=respond)


def restart(api, respond):
    api.respond = api.probe = respond


def fill(model, requests):
    cache = ReplyCache(model)
    cache.fill(lambda: requests)
    return [cache[request].text for request in requests]


def run(api, requests=None, **settings):
    """The replies of one run. `api.calls` and `api.probes` then hold that run's calls."""
    api.calls.clear()
    api.probes.clear()
    model = model_at(api.url, **settings)
    model.check_weights()
    return fill(model, requests or questions())


def with_logprobs(top, chosen=None):
    chosen = chosen or max(top, key=top.get)
    listed = [{"token": token, "logprob": top[token]} for token in sorted(top, key=top.get, reverse=True)]
    response = completion(chosen)
    response.body["choices"][0]["logprobs"] = {"content": [{"token": chosen, "top_logprobs": listed}]}
    return response


def picture(name="a.png", side=16):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)).save(name)
    return Picture(name)


def forget_the_record():
    """What is left is a cache as 0.1.0 kept it."""
    shutil.rmtree("cache/weights")


def test_new_weights_are_asked_again_and_earlier_ones_are_not(caplog):
    with serving(lambda body: "A") as api:
        model = model_at(api.url)
        identity, state = model.identity(), model.outside_state()
        assert identity == {
            "backend": "openai",
            "model": "fake",
            "reasoning": False,
            "reasoning_tokens": 16384,
            "image_format": "png",
            "options": {},
            "server": f"127.0.0.1:{api.server_port}/v1",
        }
        model.check_weights()
        assert not api.probes
        assert (set(run(api)), len(api.calls), len(api.probes)) == ({"A"}, 12, 8)
        assert (set(run(api)), len(api.calls), len(api.probes)) == ({"A"}, 0, 4)
        assert (model.identity(), model.outside_state()) == (identity, state)
        assert "changed" not in caplog.text

        restart(api, lambda body: "B")
        assert (set(run(api)), len(api.calls), len(api.probes)) == ({"B"}, 12, 8)
        assert model.outside_state() != state
        assert "changed" in caplog.text

        for letter in "AB":
            restart(api, lambda body, letter=letter: letter)
            assert (set(run(api)), len(api.calls)) == ({letter}, 0)


def test_a_tune_that_changes_only_the_benchmarks_questions_is_noticed():
    with serving(lambda body: "A") as api:
        run(api)
        restart(api, lambda body: "B" if text_of(body).startswith("Question") else "A")
        assert set(run(api)) == {"B"}


def test_a_new_vision_tower_is_noticed_though_a_text_job_came_first():
    shown = questions(context=(picture(),))
    with serving(lambda body: "A") as api:
        run(api)
        run(api, shown)
        restart(api, lambda body: "B" if parts_of(body, "image_url") else "A")
        assert set(run(api, shown)) == {"B"}


def test_logprobs_show_a_tune_that_keeps_every_probes_letter():
    with serving(lambda body: with_logprobs({"A": -0.7, "B": -1.2, "C": -2})) as api:
        run(api)
        restart(api, lambda body: with_logprobs({"A": -0.3, "B": -1.7, "C": -2.6}))
        run(api)
        assert len(api.calls) == 12


def rounding(chance):
    return lambda body: with_logprobs(
        {t: p + chance.uniform(-0.1, 0.1) for t, p in zip("ABC", (-1, -1, -2), strict=True)}
    )


def sampling_with_logprobs(chance):
    return lambda body: with_logprobs({"A": -0.7, "B": -1.2, "C": -2}, chance.choice("ABC"))


def sampling(chance):
    return lambda body: chance.choice("ABCD") if "Question" in text_of(body) else f"Once, {chance.random()}"


def late_flips(chance):
    return lambda body: (
        f"It seems to me that the right answer is B, {chance.choice(['as'] * 9 + ['for'])} it grew."
    )


@pytest.mark.parametrize("server", [rounding, sampling_with_logprobs, sampling, late_flips])
def test_rounding_and_sampling_are_not_new_weights(server):
    with serving(server(random.Random(0))) as api:
        first = run(api)
        for _ in range(12):
            assert run(api) == first
            assert not api.calls
            assert len(api.probes) <= 8


def test_probes_are_greedy_and_short_whatever_the_options():
    with serving(lambda body: "A") as api:
        run(api, options={"temperature": 1, "max_tokens": 900, "seed": 3})
    assert {(p.body["temperature"], p.body["max_tokens"], p.body["seed"]) for p in api.probes} == {(0, 16, 3)}


@pytest.mark.parametrize("field", ["logprobs", "temperature"])
def test_a_field_that_the_server_refuses_is_left_out(field):
    def saying(letter):
        return lambda body: error(400, message=f"No {field}", param=field) if field in body else letter

    with serving(saying("A")) as api:
        run(api)
        run(api)
        assert len(api.calls + api.probes) == 4
        restart(api, saying("B"))
        assert set(run(api)) == {"B"}


def test_items_that_the_server_cannot_take_do_not_stop_the_check():
    with serving(lambda body: error(400) if parts_of(body, "image_url") else "A") as api:
        run(api, questions(3, (picture(),)), max_failed=3)
        model = model_at(api.url)
        assert model.notes() == []
        restart(api, lambda body: error(400) if parts_of(body, "image_url") else "B")
        model.check_weights()
        assert "generation" in model.identity()


def test_probes_stay_small_and_few_requests_are_read():
    requests = iter(questions(1000, (picture(side=700),) * 5))
    with FakeApi() as api:
        model_at(api.url).confirm_weights(requests, lambda request: None)
    assert all(1 <= len(parts_of(probe.body, "image_url")) <= 2 for probe in api.probes)
    assert sum(path.stat().st_size for path in Path("cache").rglob("*.json")) < 8 * 2**20
    assert len(list(requests)) == 800


def test_jobs_that_start_together_make_one_record():
    with FakeApi() as api, ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda topic: fill(model_at(api.url), questions(topic=topic)), "xyz"))
    assert len(api.probes) == 8


def test_with_the_server_down_the_cache_is_used_and_says_so(monkeypatch):
    monkeypatch.setenv("MY_KEY", "a-key")
    with serving(lambda body: "A") as api:
        model = model_at(api.url, api_key_env="MY_KEY")
        run(api)
        restart(api, lambda body: error(503))
        model.check_weights()
        assert len(api.probes) == 8 + 1
        assert "could not be checked" in model.notes()[0]
        restart(api, lambda body: "A")
        model.check_weights()
        assert model.notes() == []
        monkeypatch.delenv("MY_KEY")
        assert (set(run(api, api_key_env="MY_KEY")), api.probes) == ({"A"}, [])
        assert model.notes()
        run(api)
    assert set(run(api)) == {"A"}
    assert model.notes()


@pytest.mark.parametrize(("letter", "calls"), [("A", 0), ("B", 12)])
@pytest.mark.parametrize("is_down_at_first", [False, True])
def test_a_cache_with_no_record_is_compared_before_it_is_adopted(letter, calls, is_down_at_first):
    with serving(lambda body: "A") as api:
        run(api)
        forget_the_record()
        if is_down_at_first:
            restart(api, lambda body: error(503))
            assert set(run(api)) == {"A"}
            assert model_at(api.url).notes()
        restart(api, lambda body: letter)
        assert (set(run(api)), len(api.calls), len(api.probes)) == ({letter}, calls, 8)
        restart(api, lambda body: "A")
        assert (set(run(api)), len(api.calls)) == ({"A"}, 0)


def test_a_cache_with_no_record_is_adopted_across_a_near_tie():
    with serving(lambda body: with_logprobs({"A": -0.68, "B": -0.7})) as api:
        run(api)
        forget_the_record()
        restart(api, lambda body: with_logprobs({"A": -0.7, "B": -0.68}))
        assert set(run(api)) == {"A"}


def test_old_replies_are_compared_though_a_new_dataset_came_first():
    with serving(lambda body: "A") as api:
        run(api)
        forget_the_record()
        restart(api, lambda body: "B")
        for _ in range(2):
            run(api, questions(topic="New"))
        with pytest.raises(Unanswered, match="run again"):
            run(api)
        assert set(run(api)) == {"B"}


def test_a_change_between_jobs_stops_every_later_job(monkeypatch):
    monkeypatch.setattr(weights, "RECENT_SECONDS", 0)
    with serving(lambda body: "A") as api:
        run(api)
        restart(api, lambda body: "B")
        for _ in range(2):
            with pytest.raises(Unanswered, match="run again"):
                fill(model_at(api.url), questions(20))
        assert set(run(api, questions(20))) == {"B"}


def test_replies_of_a_job_in_which_the_weights_changed_are_never_used():
    def restarted_midway(body):
        if text_of(body) == "Question 6" and "logprobs" not in body:
            restart(api, lambda body: "B")
            return error(503)
        return "A"

    with serving(restarted_midway) as api:
        with pytest.raises(Unanswered, match="run again"):
            run(api, concurrency=1)
        assert set(run(api)) == {"B"}
        restart(api, lambda body: "A")
        assert set(run(api)) == {"A"}


@pytest.mark.parametrize(
    ("host", "is_vendors"),
    [
        ("api.openai.com", True),
        ("lab.openai.azure.com", True),
        ("generativelanguage.googleapis.com", True),
        ("api.anthropic.com", True),
        ("lab.westeurope.cloudapp.azure.com", False),
        ("notopenai.com", False),
    ],
)
def test_vendors_are_known_by_their_hosts(host, is_vendors):
    assert model_at(f"https://{host}/v1").is_vendors == is_vendors
