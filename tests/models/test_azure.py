import os

import pytest
from fake_api import FakeApi, error, text_of
from msgspec.structs import replace

from dynaeval.inference.cache import ReplyCache
from dynaeval.models.api.azure import DEFAULT_API_VERSION, Azure
from dynaeval.records import Request
from dynaeval.scoring.reading.verdicts import schema_for

REQUESTS = [Request(id=text, kind="text", context=(), text=text) for text in ("fine", "filtered")]


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in [name for name in os.environ if "OPENAI" in name]:
        monkeypatch.delenv(name)
    return lambda **values: [monkeypatch.setenv(f"AZURE_OPENAI_{k}", v) for k, v in values.items()]


def azure(**settings):
    return Azure(name="m", backend="azure", model="my-gpt", **settings)


def test_dynamicvls_variables_reach_the_deployment(environment):
    with FakeApi(lambda body: "A" if text_of(body) == "fine" else error(400, "content_filter")) as api:
        environment(BASE=api.origin + "/", KEY="secret", API_VERSION="2024-10-21")
        cache = ReplyCache(azure())
        cache.fill(lambda: REQUESTS)
    assert [cache[request].status for request in REQUESTS] == ["ok", "refused"]
    assert api.calls[0].path == "/openai/deployments/my-gpt/chat/completions?api-version=2024-10-21"
    assert api.calls[0].headers["api-key"] == "secret"
    assert not api.probes


def test_another_endpoint_in_the_environment_reruns_the_jobs(environment):
    environment(ENDPOINT="https://one.openai.azure.com")
    before = azure().outside_state()
    environment(ENDPOINT="https://other.openai.azure.com")
    assert azure().outside_state() != before


def test_an_endpoint_gets_its_own_key(environment, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "other")
    monkeypatch.setenv("OPENAI_ORG_ID", "other")
    with FakeApi() as api:
        environment(BASE=api.origin, KEY="secret", API_KEY="other", AD_TOKEN="other")
        list(azure().answer(iter(REQUESTS[:1])))
        list(azure(base_url=api.origin).answer(iter(REQUESTS[:1])))
    assert [call.headers["api-key"] for call in api.calls] == ["secret", "none"]
    assert "other" not in str(api.calls)
    assert api.calls[0].path.endswith(DEFAULT_API_VERSION)


def test_missing_variables_are_problems(environment):
    key, endpoint = azure().problems()
    assert "AZURE_OPENAI_API_KEY" in key
    assert "AZURE_OPENAI_BASE" in endpoint
    environment(KEY="secret")
    assert azure(base_url="https://lab.openai.azure.com").problems() == []


def test_deployments_of_one_name_in_two_resources_share_nothing():
    one, other = (azure(base_url=f"https://{name}.openai.azure.com") for name in ("one", "other"))
    assert one.identity() != other.identity()
    assert one.service != other.service


def test_a_judges_schema_loses_the_keyword_that_azure_refuses(environment):
    refusal = error(400, message="Invalid schema: 'maxLength' is not permitted.", param="response_format")
    asked = [replace(request, schema=schema_for(["TC"])) for request in REQUESTS]
    with FakeApi(lambda body: refusal if "maxLength" in str(body) else "{}") as api:
        environment(ENDPOINT=api.origin, API_KEY="secret")
        assert len(list(azure(concurrency=1).answer(iter(asked)))) == 2
    assert len(api.calls) == 3
    sent = api.calls[-1].body["response_format"]["json_schema"]["schema"]
    assert sent["properties"]["TC"]["properties"]["grade"]["enum"] == [0, 1, 2, 3, 4, 5]
