"""The providers, as data, and which server a model's name stands for."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit

from indexer.common.errors import UsageError
from indexer.common.settings import Settings


@dataclass(frozen=True)
class Provider:
    name: str
    base_url: str
    key_variable: str
    needs_key: bool = True
    api: Literal["chat", "responses", "messages"] = "chat"
    probes: tuple[str, ...] = ()  # Names in `facts/probes.py`. An earlier one's answer wins.
    listed_as: str = ""  # Its id in the catalogue.
    usual_window: int = 32_000  # For a model of which nothing is known.
    raise_window: str = "Raise `context_window` in `mc config`, or use a model with a larger window."
    replays_reasoning: bool = False  # Every assistant message must carry `reasoning_content`.
    signs_calls: bool = False  # Every tool call must carry a thought signature.
    marks_cache: bool = False  # Anthropic's models behind it cache only up to a marker.
    needs_limit: bool = (
        False  # Without a limit on output, it holds back credit for the most a model can write.
    )
    reports_cost: bool = False  # In US dollars, with each reply.
    nests_effort: bool = False  # It takes `reasoning.effort` in place of `reasoning_effort`.
    no_thinking: dict[str, Any] = field(default_factory=dict)  # Its own fields for the effort `none`.
    query: dict[str, str] = field(default_factory=dict)  # Of the URL that the user gave.
    is_moved: bool = False  # The user gave its URL.

    @property
    def origin(self) -> str:
        """Where a server's own API is, beside the OpenAI-compatible one."""
        return self.base_url.removesuffix("/v1")


_ALL_PROBES = ("llamacpp", "models", "ollama", "lmstudio")
_HOSTED_WINDOW = (
    128_000  # These providers refuse a request that is too long, so a high guess corrects itself.
)
_TEMPLATE_WITHOUT_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}

PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "openai",
            "https://api.openai.com/v1",
            "OPENAI_API_KEY",
            api="responses",
            listed_as="openai",
            usual_window=_HOSTED_WINDOW,
        ),
        Provider(
            "deepseek",
            "https://api.deepseek.com",
            "DEEPSEEK_API_KEY",
            listed_as="deepseek",
            usual_window=_HOSTED_WINDOW,
            replays_reasoning=True,
            no_thinking={"thinking": {"type": "disabled"}},
        ),
        Provider(
            "anthropic",
            "https://api.anthropic.com/v1",
            "ANTHROPIC_API_KEY",
            api="messages",
            probes=("anthropic",),
            listed_as="anthropic",
            usual_window=_HOSTED_WINDOW,
        ),
        Provider(
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "GEMINI_API_KEY",
            listed_as="google",
            usual_window=_HOSTED_WINDOW,
            signs_calls=True,
        ),
        Provider(
            "openrouter",
            "https://openrouter.ai/api/v1",
            "OPENROUTER_API_KEY",
            probes=("models",),
            listed_as="openrouter",
            marks_cache=True,
            needs_limit=True,
            reports_cost=True,
            nests_effort=True,
        ),
        Provider(
            "ollama",
            "http://localhost:11434/v1",
            "OLLAMA_API_KEY",
            needs_key=False,
            probes=("ollama",),
            raise_window="Restart Ollama with OLLAMA_CONTEXT_LENGTH=64000.",
        ),
        Provider(
            "llamacpp",
            "http://127.0.0.1:8080/v1",
            "LLAMA_API_KEY",
            needs_key=False,
            probes=("llamacpp", "models"),
            raise_window="Restart llama-server with a larger -c, such as -c 32768.",
            no_thinking=_TEMPLATE_WITHOUT_THINKING,
        ),
        Provider(
            "vllm",
            "http://localhost:8000/v1",
            "VLLM_API_KEY",
            needs_key=False,
            probes=("models",),
            raise_window="Restart vLLM with a larger --max-model-len.",
            no_thinking=_TEMPLATE_WITHOUT_THINKING,
        ),
        Provider(
            "lmstudio",
            "http://localhost:1234/v1",
            "LM_API_TOKEN",
            needs_key=False,
            probes=("lmstudio",),
            raise_window="Load the model in LM Studio with a larger context length.",
        ),
    )
}
_ANY_SERVER = Provider(
    "",
    "",
    "OPENAI_API_KEY",
    needs_key=False,
    probes=_ALL_PROBES,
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
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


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
    path = re.sub(r"/(chat/completions|responses|messages)$", "", parts.path.rstrip("/"))
    return replace(
        provider,
        base_url=parts._replace(path=path, query="", fragment="").geturl(),
        query=dict(parse_qsl(parts.query)),
        is_moved=True,
        # In a hosted provider's place may stand a small local server that cuts a long request in silence.
        probes=tuple(dict.fromkeys(provider.probes + _ALL_PROBES)) if provider.needs_key else provider.probes,
        usual_window=Provider.usual_window,
    )
