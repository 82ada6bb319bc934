"""Asks the server that the user named what it can tell about the model."""

import json
from collections.abc import Callable
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

from agent.models.presets import Endpoint
from indexer.base.errors import McError
from indexer.base.settings import Settings

_ASSUMED_WINDOW = 32_000
_OLLAMA_DEFAULT_WINDOW = 4096
_NO_ANSWER = (OSError, HTTPException, ValueError)
_WRONG_SHAPE = (LookupError, TypeError, AttributeError)


class ServerFacts(NamedTuple):
    window: int  # In tokens.
    has_tools: bool = True


class _Server(NamedTuple):
    endpoint: Endpoint
    key: str

    @property
    def origin(self) -> str:
        """Where a server's own API is, beside the OpenAI-compatible one."""
        return self.endpoint.provider.base_url.removesuffix("/v1")

    def list_models(self, timeout: float = 3) -> Any:
        return self.fetch(f"{self.endpoint.provider.base_url}/models", timeout=timeout)

    def fetch(self, url: str, body: object = None, timeout: float = 3) -> Any:
        request = Request(url, json.dumps(body).encode() if body else None, {"User-Agent": "mini-cursor"})
        if self.key:
            request.add_unredirected_header("Authorization", f"Bearer {self.key}")
        with urlopen(request, timeout=timeout) as response:
            return json.load(response)


def probe_server(endpoint: Endpoint, key: str, settings: Settings) -> ServerFacts:
    """The setting `context_window` can lower the window that the server tells, but cannot raise it."""
    facts = ServerFacts(window=0)
    for name in endpoint.provider.window_probes:
        try:
            told = _PROBES[name](_Server(endpoint, key))
        except (*_NO_ANSWER, *_WRONG_SHAPE):
            continue  # Another kind of server, or none. The request itself will say which.
        facts = ServerFacts(told.window, facts.has_tools and told.has_tools)
        if facts.window > 0:
            break
    known = [size for size in (facts.window, settings.context_window) if size > 0]
    return facts._replace(window=min(known, default=_ASSUMED_WINDOW))


def require_reachable(endpoint: Endpoint, key: str) -> None:
    try:
        _Server(endpoint, key).list_models(timeout=10)
    except HTTPError as error:  # Some working servers have no such list.
        if error.code == 401 and endpoint.provider.name != "anthropic":  # Its list takes another header.
            raise McError(
                f"{endpoint.address} refused the key. Check {endpoint.provider.key_variable}."
            ) from None
    except _NO_ANSWER:
        raise McError(
            f"No model server answers at {endpoint.address}. Check the URL and that it runs."
        ) from None


def _probe_llamacpp(server: _Server) -> ServerFacts:
    url = f"{server.origin}/props"
    if server.endpoint.provider.name == "llamacpp":  # It may be a router for several models.
        url += f"?model={quote(server.endpoint.model)}"
    properties = server.fetch(url)
    return ServerFacts(
        window=int(properties.get("default_generation_settings", {}).get("n_ctx", 0)),
        has_tools=properties.get("chat_template_caps", {}).get("supports_tools") is not False,
    )


def _probe_model_list(server: _Server) -> ServerFacts:
    listed = server.list_models()["data"]
    (model,) = [item for item in listed if item["id"] == server.endpoint.model] or listed
    return ServerFacts(
        int(model.get("max_model_len") or model.get("context_length") or model["meta"]["n_ctx"])
    )


def _probe_ollama(server: _Server) -> ServerFacts:
    names = (server.endpoint.model, f"{server.endpoint.model}:latest")

    def loaded_models() -> list[Any]:
        models = server.fetch(f"{server.origin}/api/ps")["models"]
        return [model for model in models if model.get("name", model.get("model")) in names]

    loaded = loaded_models()
    if not loaded:  # Only a loaded model has a window. A request with no prompt loads it.
        try:
            server.fetch(f"{server.origin}/api/generate", {"model": server.endpoint.model}, timeout=300)
        except OSError:
            return ServerFacts(_OLLAMA_DEFAULT_WINDOW)
        loaded = loaded_models()
    windows = (model.get("context_length") for model in loaded)
    return ServerFacts(int(next(filter(None, windows), _OLLAMA_DEFAULT_WINDOW)))


def _probe_lmstudio(server: _Server) -> ServerFacts:
    windows = [
        int(instance["config"]["context_length"])
        for model in server.fetch(f"{server.origin}/api/v1/models")["models"]
        for instance in model.get("loaded_instances", ())
        if server.endpoint.model in (model.get("key"), instance.get("id"))
    ]
    return ServerFacts(min(windows))


_PROBES: dict[str, Callable[[_Server], ServerFacts]] = {
    "llamacpp": _probe_llamacpp,
    "models": _probe_model_list,
    "ollama": _probe_ollama,
    "lmstudio": _probe_lmstudio,
}
