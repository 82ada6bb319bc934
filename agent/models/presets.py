"""The providers, as data, and which server a model's name stands for."""

import os
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import urlsplit

from indexer.base.errors import UsageError
from indexer.base.settings import Settings


@dataclass(frozen=True)
class Provider:
    name: str
    base_url: str
    key_variable: str
    needs_key: bool = True
    api: Literal["chat", "responses"] = "chat"
    window_probes: tuple[str, ...] = ()  # Names in `probes.py`, tried in turn.
    raise_window: str = "Raise `context_window` in `mc config`, or use a model with a larger window."
    replays_reasoning: bool = False  # Every assistant message must carry `reasoning_content`.
    signs_calls: bool = False  # Every tool call must carry a thought signature.
    marks_cache: bool = False  # Anthropic's models behind it cache only up to a marker.


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider("openai", "https://api.openai.com/v1", "OPENAI_API_KEY", api="responses"),
        Provider("deepseek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", replays_reasoning=True),
        Provider("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
        Provider(
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "GEMINI_API_KEY",
            signs_calls=True,
        ),
        Provider(
            "openrouter",
            "https://openrouter.ai/api/v1",
            "OPENROUTER_API_KEY",
            window_probes=("models",),
            marks_cache=True,
        ),
        Provider(
            "ollama",
            "http://localhost:11434/v1",
            "OLLAMA_API_KEY",
            needs_key=False,
            window_probes=("ollama",),
            raise_window="Restart Ollama with OLLAMA_CONTEXT_LENGTH=64000.",
        ),
        Provider(
            "llamacpp",
            "http://127.0.0.1:8080/v1",
            "LLAMA_API_KEY",
            needs_key=False,
            window_probes=("llamacpp", "models"),
            raise_window="Restart llama-server with a larger -c, such as -c 32768.",
        ),
        Provider(
            "vllm",
            "http://localhost:8000/v1",
            "VLLM_API_KEY",
            needs_key=False,
            window_probes=("models",),
            raise_window="Restart vLLM with a larger --max-model-len.",
        ),
        Provider(
            "lmstudio",
            "http://localhost:1234/v1",
            "LM_API_TOKEN",
            needs_key=False,
            window_probes=("lmstudio",),
            raise_window="Load the model in LM Studio with a larger context length.",
        ),
    )
}
_ANY_SERVER = Provider(
    "",
    "",
    "OPENAI_API_KEY",
    needs_key=False,
    window_probes=("llamacpp", "models", "ollama", "lmstudio"),
    raise_window="Raise it on the server (OLLAMA_CONTEXT_LENGTH, llama-server -c), and `context_window` if set.",
)


@dataclass(frozen=True)
class Endpoint:
    """One model on one server."""

    provider: Provider
    model: str
    may_use_keyring: bool = True

    @property
    def label(self) -> str:
        return f"{self.provider.name}:{self.model}".lstrip(":")

    @property
    def address(self) -> str:
        """The URL, less any password in it."""
        parts = urlsplit(self.provider.base_url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


def provider_named(name: str) -> Provider | None:
    return PROVIDERS.get("".join(filter(str.isalnum, name.lower())))  # Also `llama.cpp` and `LM-Studio`.


def resolve_endpoint(name: str, settings: Settings) -> Endpoint:
    """`PROVIDER:NAME` picks a preset. Any other name is a model at OPENAI_BASE_URL, or else of OpenAI."""
    custom_url = os.environ.get("OPENAI_BASE_URL", "")
    prefix, colon, model = name.partition(":")
    provider = provider_named(prefix) if colon else None
    if provider and not model:
        raise UsageError(f"Name a model after `{prefix}:`, as in ollama:qwen3:8b.")
    if provider is None and custom_url:
        return Endpoint(_moved(_ANY_SERVER, custom_url), name, may_use_keyring=False)
    if provider is None:
        provider = PROVIDERS["openai"]
        model = name
    url = _configured_url(provider, settings)
    if url is not None:
        return Endpoint(_moved(provider, url), model)
    if provider.name == "openai" and custom_url:  # OPENAI_API_KEY then belongs to that server.
        provider = replace(_ANY_SERVER, name="openai", api="responses")
        return Endpoint(_moved(provider, custom_url), model, may_use_keyring=False)
    return Endpoint(provider, model)


def _configured_url(provider: Provider, settings: Settings) -> str | None:
    for entry in settings.base_urls:
        name, _, url = entry.partition("=")
        if not provider_named(name):
            raise UsageError("Write each of `base_urls` as PROVIDER=URL, as in ollama=http://gpu:11434/v1.")
        if provider_named(name) == provider:
            return url
    return None


def _moved(provider: Provider, url: str) -> Provider:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise UsageError("The model server's URL must look like http://localhost:8080/v1. Correct it.")
    return replace(provider, base_url=url.strip().rstrip("/"))
