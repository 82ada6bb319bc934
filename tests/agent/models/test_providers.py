import pytest

from agent.models.providers import PROVIDERS, resolve_endpoint
from indexer.common.settings import Settings
from tests.agent.models.helpers import ask


def test_names_choose_their_server(monkeypatch):
    def where(name):
        endpoint = resolve_endpoint(name, Settings())
        return endpoint.address, endpoint.model, endpoint.provider.api

    assert where("ollama:qwen3:8b") == ("http://localhost:11434/v1", "qwen3:8b", "chat")
    assert (
        where("gpt-6-sol")
        == where("OpenAI:gpt-6-sol")
        == ("https://api.openai.com/v1", "gpt-6-sol", "responses")
    )
    monkeypatch.setenv("OPENAI_BASE_URL", "http://user:secret@127.0.0.1:1/v1/")
    assert where("qwen3:8b") == ("http://127.0.0.1:1/v1", "qwen3:8b", "chat")
    assert where("llama.cpp:x")[0] == "http://127.0.0.1:8080/v1"


@pytest.mark.parametrize("name", [name for name in PROVIDERS if name != "openai"])
def test_a_provider_gets_its_own_key_and_only_plain_fields(model, connect, monkeypatch, name):
    monkeypatch.setenv("OPENAI_ORG_ID", "made-up-openai-organisation")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: made-up-openai-gateway")
    model.says("ok")
    ask(connect(f"{name}:m"))
    assert model.headers[0]["Authorization"] == f"Bearer made-up-{name}-key"
    assert "made-up-openai" not in str(model.headers[0])
    own = {"anthropic": {"system", "max_tokens"}, "openrouter": {"stream_options", "max_tokens"}}
    assert model.requests[0].keys() == {
        "model",
        "messages",
        "tools",
        "stream",
        *own.get(name, ["stream_options"]),
    }
