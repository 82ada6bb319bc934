"""The provider presets, the endpoint that a model's name selects, and API keys."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit

from indexer.common.environment import VECTOR_CREDENTIALS
from indexer.common.errors import McError, UsageError
from indexer.common.settings import Settings


@dataclass(frozen=True)
class Provider:
    name: str
    base_url: str
    key_variable: str
    needs_key: bool = True
    other_key_variable: str = ""  # The provider's own SDK also reads this.
    url_variable: str = ""  # The provider's own SDK reads its address from this.
    api: Literal["chat", "responses", "messages"] = "chat"
    probes: tuple[str, ...] = ()  # Keys of `_PROBES` in catalog.py. An earlier probe's answer wins.
    catalog_id: str = ""  # The provider's id in genai-prices.
    default_window: int = 32_000  # Tokens, for an unknown model.
    window_advice: str = "Raise `context_window` in `mc config`, or use a model with a larger window."
    requires_reasoning_content: bool = False  # On every assistant message.
    requires_thought_signature: bool = False  # On every tool call.
    cache_marker_models: str = "claude|anthropic/"  # Matches the models that cache only up to a marker.
    needs_output_limit: bool = False  # Without one, it reserves credit for the longest possible reply.
    reports_cost: bool = False  # In US dollars, with each reply.
    nests_effort: bool = False  # It takes `reasoning.effort` instead of `reasoning_effort`.
    no_thinking_fields: dict[str, Any] = field(default_factory=dict)  # Sent for the effort `none`.
    query: dict[str, str] = field(default_factory=dict)  # The query parameters of a custom URL.
    has_custom_url: bool = False

    @property
    def key_variable_in_use(self) -> str:
        is_set = {name for name in (self.key_variable, self.other_key_variable) if os.environ.get(name)}
        return self.other_key_variable if is_set == {self.other_key_variable} else self.key_variable

    @property
    def api_root(self) -> str:
        """The URL without `/v1`, under which a server has its native API."""
        return self.base_url.removesuffix("/v1")


_ALL_PROBES = ("llamacpp", "models", "ollama", "lmstudio")
# Hosted providers reject a request that is too long, so a guess that is too high corrects itself.
_HOSTED_WINDOW = 128_000
_DISABLE_THINKING_FIELDS = {"chat_template_kwargs": {"enable_thinking": False}}

PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "openai",
            "https://api.openai.com/v1",
            "OPENAI_API_KEY",
            api="responses",
            catalog_id="openai",
            default_window=_HOSTED_WINDOW,
        ),
        Provider(
            "deepseek",
            "https://api.deepseek.com",
            "DEEPSEEK_API_KEY",
            catalog_id="deepseek",
            default_window=_HOSTED_WINDOW,
            requires_reasoning_content=True,
            no_thinking_fields={"thinking": {"type": "disabled"}},
        ),
        Provider(
            "anthropic",
            "https://api.anthropic.com/v1",
            "ANTHROPIC_API_KEY",
            other_key_variable="ANTHROPIC_AUTH_TOKEN",
            url_variable="ANTHROPIC_BASE_URL",
            api="messages",
            probes=("anthropic",),
            catalog_id="anthropic",
            default_window=_HOSTED_WINDOW,
        ),
        Provider(
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "GEMINI_API_KEY",
            other_key_variable="GOOGLE_API_KEY",
            url_variable="GOOGLE_GEMINI_BASE_URL",
            catalog_id="google",
            default_window=_HOSTED_WINDOW,
            requires_thought_signature=True,
        ),
        Provider(
            "openrouter",
            "https://openrouter.ai/api/v1",
            "OPENROUTER_API_KEY",
            url_variable="OPENROUTER_BASE_URL",
            probes=("models",),
            catalog_id="openrouter",
            cache_marker_models="claude|anthropic/|qwen/",
            needs_output_limit=True,
            reports_cost=True,
            nests_effort=True,
        ),
        Provider(
            "ollama",
            "http://localhost:11434/v1",
            "OLLAMA_API_KEY",
            url_variable="OLLAMA_HOST",
            needs_key=False,
            probes=("ollama",),
            window_advice="Restart Ollama with OLLAMA_CONTEXT_LENGTH=64000.",
        ),
        Provider(
            "llamacpp",
            "http://127.0.0.1:8080/v1",
            "LLAMA_API_KEY",
            needs_key=False,
            probes=("llamacpp", "models"),
            window_advice="Restart llama-server with a larger -c, such as -c 32768.",
            no_thinking_fields=_DISABLE_THINKING_FIELDS,
        ),
        Provider(
            "vllm",
            "http://localhost:8000/v1",
            "VLLM_API_KEY",
            needs_key=False,
            probes=("models",),
            window_advice="Restart vLLM with a larger --max-model-len.",
            no_thinking_fields=_DISABLE_THINKING_FIELDS,
        ),
        Provider(
            "lmstudio",
            "http://localhost:1234/v1",
            "LM_API_TOKEN",
            needs_key=False,
            probes=("lmstudio",),
            window_advice="Load the model in LM Studio with a larger context length.",
        ),
    )
}
_GENERIC_PROVIDER = Provider(
    "",
    "",
    "OPENAI_API_KEY",
    needs_key=False,
    probes=_ALL_PROBES,
    window_advice="Raise it on the server (OLLAMA_CONTEXT_LENGTH, llama-server -c), and `context_window` if set.",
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
        """The base URL without credentials, safe to show."""
        parts = urlsplit(self.provider.base_url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def find_provider(name: str) -> Provider | None:
    return PROVIDERS.get("".join(filter(str.isalnum, name.lower())))  # Accepts `llama.cpp` and `LM-Studio`.


def resolve_endpoint(name: str, settings: Settings) -> Endpoint:
    """Resolve `PROVIDER:NAME` to a preset. Any other name is a model at OPENAI_BASE_URL, or else at OpenAI."""
    custom_url = os.environ.get("OPENAI_BASE_URL", "")
    prefix, colon, model = name.partition(":")
    provider = find_provider(prefix) if colon else None
    if provider and not model:
        raise UsageError(f"Name a model after `{prefix}:`, as in ollama:qwen3:8b.")
    if provider is None and custom_url:
        return Endpoint(_with_url(_GENERIC_PROVIDER, custom_url), name, may_use_keyring=False)
    if provider is None:
        provider = PROVIDERS["openai"]
        model = name
    url = _configured_url(provider, settings)
    if url is not None:
        return Endpoint(_with_url(provider, url), model)
    if provider.name == "openai" and custom_url:  # OPENAI_API_KEY then belongs to that server.
        provider = replace(_GENERIC_PROVIDER, name="openai", api="responses")
        return Endpoint(_with_url(provider, custom_url), model, may_use_keyring=False)
    if not os.environ.get(provider.url_variable, "").strip():
        return Endpoint(provider, model)
    custom = _with_url_from_variable(provider)
    if custom.base_url == provider.base_url:
        return Endpoint(provider, model)
    # The variable may be set for another tool, and a stored key was not meant for its server.
    return Endpoint(replace(custom, needs_key=False), model, may_use_keyring=False)


def _with_url_from_variable(provider: Provider) -> Provider:
    """Read the URL as the provider's SDK does, which adds the API's path to it."""
    url = os.environ[provider.url_variable].strip()
    if provider.name == "ollama":
        if "://" not in url:
            host, slash, path = url.partition("/")
            port = "" if re.search(r":\d+$", host) else ":11434"
            url = f"http://{host}{port}{slash}{path}"
        # The same variable tells the server where to listen, which may be on every interface.
        url = re.sub(r"//(0\.0\.0\.0|\[::\])?(?=:|/|$)", "//localhost", url, count=1)
    custom = _with_url(provider, url, provider.url_variable)
    api_path = "" if provider.name == "openrouter" else urlsplit(provider.base_url).path
    return replace(custom, base_url=custom.base_url.removesuffix(api_path) + api_path)


def _configured_url(provider: Provider, settings: Settings) -> str | None:
    for entry in settings.base_urls:
        name, _, url = entry.partition("=")
        if not find_provider(name):
            raise UsageError("Write each of `base_urls` as PROVIDER=URL, as in ollama=http://gpu:11434/v1.")
        if find_provider(name) == provider:
            return url
    return None


def _with_url(provider: Provider, url: str, source: str = "The model server's URL") -> Provider:
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError(f"{source} must look like http://localhost:8080/v1. Correct it.")
    path = re.sub(r"/(chat/completions|responses|messages)$", "", parts.path.rstrip("/"))
    return replace(
        provider,
        base_url=parts._replace(path=path, query="", fragment="").geturl(),
        query=dict(parse_qsl(parts.query)),
        has_custom_url=True,
        # The URL may lead to a small local server, which would silently truncate a long request.
        probes=tuple(dict.fromkeys(provider.probes + _ALL_PROBES)) if provider.needs_key else provider.probes,
        default_window=Provider.default_window,
    )


_KEYRING_SERVICE = "mini-cursor"
KEY_VARIABLES = {
    *(provider.key_variable for provider in PROVIDERS.values()),
    *(provider.other_key_variable for provider in PROVIDERS.values() if provider.other_key_variable),
    *VECTOR_CREDENTIALS,
    "OPENAI_ADMIN_KEY",
}


def find_key(endpoint: Endpoint) -> str:
    """Read the key from the provider's variable, or else from the system keyring."""
    provider = endpoint.provider
    key = os.environ.get(provider.key_variable_in_use, "").strip()
    if not key and endpoint.may_use_keyring:
        key = _stored_key(provider)
    if not key and provider.needs_key:
        raise McError(
            f"{endpoint.label} needs a key. Run `mc auth {provider.name}`, or set {provider.key_variable}."
        )
    if not (key.isascii() and key.isprintable()):
        raise McError(f"The key for {endpoint.label} contains an invalid character. Paste it again.")
    return key


def key_source(provider: Provider) -> str | None:
    """Return where the provider's key is stored: the name of its variable, "keyring", or None."""
    if os.environ.get(provider.key_variable_in_use):
        return provider.key_variable_in_use
    return "keyring" if _stored_key(provider) else None


def _stored_key(provider: Provider) -> str:
    import keyring

    try:
        return keyring.get_password(_KEYRING_SERVICE, provider.name) or ""
    except keyring.errors.KeyringError:
        return ""


def require_keyring(provider: Provider) -> None:
    import keyring

    if keyring.get_keyring().priority < 1:  # There is none, or it stores plain text.
        raise McError(_no_keyring_message(provider))


def store_key(provider: Provider, key: str | None) -> None:
    """Store a provider's key in the keyring. None deletes the stored key."""
    import keyring

    require_keyring(provider)
    try:
        if key is None:
            keyring.delete_password(_KEYRING_SERVICE, provider.name)
        else:
            keyring.set_password(_KEYRING_SERVICE, provider.name, key)
    except keyring.errors.PasswordDeleteError:
        raise McError(f"No key is stored for {provider.name}.") from None
    except keyring.errors.KeyringError:
        raise McError(_no_keyring_message(provider)) from None


def _no_keyring_message(provider: Provider) -> str:
    return f"No system keyring can be used here. Set {provider.key_variable} in your environment instead."
