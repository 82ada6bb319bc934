"""Asks the server that the user named how large the model's window is."""

import json
from collections.abc import Callable
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

from agent.models.presets import Endpoint
from indexer.base.errors import McError
from indexer.base.settings import Settings

ASSUMED_WINDOW = 32_000
_OLLAMA_DEFAULT = 4096


class ServerFacts:
    def __init__(self, endpoint: Endpoint, key: str) -> None:
        self._endpoint, self._key = endpoint, key
        self._origin = endpoint.provider.base_url.removesuffix("/v1")
        self.drops_tools = False

    def window(self, settings: Settings) -> int:
        """A setting can lower what the server tells, but cannot raise it."""
        known = [size for size in (self._told(), settings.context_window) if size]
        return min(known, default=ASSUMED_WINDOW)

    def require_reachable(self) -> None:
        where, provider = self._endpoint.address, self._endpoint.provider
        try:
            self._get(f"{provider.base_url}/models", timeout=10)
        except HTTPError as error:  # Some working servers have no such list.
            if error.code == 401 and provider.name != "anthropic":  # Its list takes another header.
                raise McError(f"{where} refused the key. Check {provider.key_variable}.") from None
        except (OSError, HTTPException, ValueError):
            raise McError(f"No model server answers at {where}. Check the URL and that it runs.") from None

    def _told(self) -> int:
        for name in self._endpoint.provider.window_probes:
            probe: Callable[[], Any] = getattr(self, f"_{name}")
            try:
                if (size := int(probe())) > 0:
                    return size
            except (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError):
                continue  # Another kind of server, or none. The request itself will say which.
        return 0

    def _llamacpp(self) -> Any:
        router = self._endpoint.provider.name == "llamacpp"
        properties = self._get(f"{self._origin}/props" + f"?model={quote(self._endpoint.model)}" * router)
        self.drops_tools = properties.get("chat_template_caps", {}).get("supports_tools") is False
        return properties["default_generation_settings"]["n_ctx"]

    def _models(self) -> Any:
        listed = self._get(f"{self._endpoint.provider.base_url}/models")["data"]
        (model,) = [item for item in listed if item["id"] == self._endpoint.model] or listed
        return model.get("max_model_len") or model.get("context_length") or model["meta"]["n_ctx"]

    def _ollama(self) -> Any:
        def loaded() -> list[Any]:
            names = (self._endpoint.model, f"{self._endpoint.model}:latest")
            models = self._get(f"{self._origin}/api/ps")["models"]
            return [
                item.get("context_length") for item in models if item.get("name", item.get("model")) in names
            ]

        if not (sizes := loaded()):  # Only a loaded model has a window. A request with no prompt loads it.
            try:
                self._get(f"{self._origin}/api/generate", {"model": self._endpoint.model}, timeout=300)
            except OSError:
                return _OLLAMA_DEFAULT
            sizes = loaded()
        return next(filter(None, sizes), _OLLAMA_DEFAULT)

    def _lmstudio(self) -> Any:
        return min(
            instance["config"]["context_length"]
            for model in self._get(f"{self._origin}/api/v1/models")["models"]
            for instance in model.get("loaded_instances", ())
            if self._endpoint.model in (model.get("key"), instance.get("id"))
        )

    def _get(self, url: str, body: object = None, timeout: float = 3) -> Any:
        request = Request(url, json.dumps(body).encode() if body else None, {"User-Agent": "mini-cursor"})
        if self._key:
            request.add_unredirected_header("Authorization", f"Bearer {self._key}")
        with urlopen(request, timeout=timeout) as response:
            return json.load(response)
