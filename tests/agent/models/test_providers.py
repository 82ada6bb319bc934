import pytest

from agent.models.providers import KEY_VARIABLES, PROVIDERS, resolve_endpoint
from indexer.common.errors import UsageError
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


@pytest.mark.parametrize(
    ("variable", "value", "address"),
    [
        ("ANTHROPIC_BASE_URL", "https://gateway.invalid/claude/", "https://gateway.invalid/claude/v1"),
        ("ANTHROPIC_BASE_URL", "https://gateway.invalid/v1", "https://gateway.invalid/v1"),
        ("ANTHROPIC_BASE_URL", " ", "https://api.anthropic.com/v1"),
        ("GOOGLE_GEMINI_BASE_URL", "https://gateway.invalid", "https://gateway.invalid/v1beta/openai"),
        ("OPENROUTER_BASE_URL", "https://gateway.invalid/v1", "https://gateway.invalid/v1"),
        ("OLLAMA_HOST", "gpu.invalid", "http://gpu.invalid:11434/v1"),
        ("OLLAMA_HOST", "gpu.invalid:8/path/", "http://gpu.invalid:8/path/v1"),
        ("OLLAMA_HOST", "https://gpu.invalid", "https://gpu.invalid/v1"),
        ("OLLAMA_HOST", "[::1]", "http://[::1]:11434/v1"),
        ("OLLAMA_HOST", ":8", "http://localhost:8/v1"),
        ("OLLAMA_HOST", "0.0.0.0", "http://localhost:11434/v1"),
    ],
)
def test_an_address_is_read_as_the_providers_sdk_reads_it(monkeypatch, variable, value, address):
    monkeypatch.setenv(variable, value)
    (name,) = (name for name, provider in PROVIDERS.items() if provider.url_variable == variable)
    endpoint = resolve_endpoint(f"{name}:m", Settings())
    assert endpoint.address == address
    assert endpoint.may_use_keyring == (address == PROVIDERS[name].base_url)
    configured = Settings(base_urls=(f"{name}=http://mine.invalid/v1",))
    assert resolve_endpoint(f"{name}:m", configured).address == "http://mine.invalid/v1"


def test_a_wrong_address_in_a_variable_never_falls_back_to_the_default(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "gateway.invalid")
    with pytest.raises(UsageError, match="ANTHROPIC_BASE_URL must look like"):
        resolve_endpoint("anthropic:m", Settings())


@pytest.mark.parametrize(
    ("name", "url_variable", "key_variable"),
    [
        ("anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"),
        ("ollama", "OLLAMA_HOST", "OLLAMA_API_KEY"),
    ],
)
def test_the_request_and_its_key_go_to_that_address(
    model, connect, monkeypatch, name, url_variable, key_variable
):
    monkeypatch.delenv("MC_BASE_URLS")
    monkeypatch.delenv(PROVIDERS[name].key_variable)
    monkeypatch.setenv(url_variable, model.url.removesuffix("/v1"))
    monkeypatch.setenv(key_variable, "made-up-token")
    assert resolve_endpoint(f"{name}:m", Settings()).address == model.url  # Before anything is sent.
    model.says("ok")
    ask(connect(f"{name}:m"))
    assert model.headers[0]["Authorization"] == "Bearer made-up-token" and key_variable in KEY_VARIABLES
