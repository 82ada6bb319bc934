"""Finds a model's context window, capabilities and price, and lists a server's models.

The sources are the user's settings, probes of the server, and the offline catalog of genai-prices.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from difflib import get_close_matches
from functools import partial, reduce
from itertools import filterfalse
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from agent.events import Usage
from agent.models.cost import TokenPrices
from agent.models.errors import ModelError
from agent.models.providers import Endpoint, Provider
from agent.models.server import ModelServer
from agent.tasks import run_in_daemon_thread
from indexer.common.errors import UsageError
from indexer.common.lenient_json import LenientJson
from indexer.common.settings import Settings

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo as CatalogModel
    from genai_prices.types import Provider as CatalogProvider

_OLLAMA_DEFAULT_WINDOW = 4096
_OLLAMA_LOAD_TIMEOUT = 300  # Seconds.
_LIST_TIMEOUT = 10  # Seconds.
_ROUTING_SUFFIX = re.compile(r"(:(nitro|floor|exacto|online))+$", re.I)  # OpenRouter's, for the same model.
_NON_CHAT_MODEL = re.compile(
    r"embed|rerank|tts|whisper|transcribe|audio|realtime|\blive\b|image|dall-e|moderation|sora|veo|"
    r"^(text|davinci|babbage|curie|ada|ft|claude-v1)\b",
    re.I,
)


class ModelInfo(NamedTuple):
    """What is known about a model. An empty field is unknown."""

    window: int = 0  # Tokens.
    output_limit: int = 0  # Tokens.
    price: Callable[[Usage], float] | None = None  # Returns US dollars.
    unsupported: tuple[str, ...] = ()  # "tools" or "images".
    default_window: int = 0  # Used if no source knows the window.
    is_self_hosted: bool = False  # If so, catalog entries of the same name are ignored.
    assumption_notice: str = ""  # Tells the user what was assumed about an unknown model.

    def with_defaults(self, defaults: "ModelInfo") -> "ModelInfo":
        return ModelInfo._make(value or default for value, default in zip(self, defaults, strict=True))


async def load_model_info(server: ModelServer, settings: Settings) -> ModelInfo:
    """Merge all sources. `context_window` overrides the catalog, but cannot exceed what the server reports."""
    endpoint = server.endpoint
    configured_prices = _configured_prices(endpoint, settings)
    probed = await asyncio.gather(*(_run_probe(name, server) for name in server.provider.probes))
    reported = reduce(ModelInfo.with_defaults, probed, ModelInfo())
    in_catalog = await run_in_daemon_thread(_look_up, endpoint, reported.is_self_hosted)
    known = reported.with_defaults(in_catalog)
    limits = [window for window in (reported.window, settings.context_window) if window]
    info = known._replace(
        window=min(limits, default=known.window or known.default_window or server.provider.default_window),
        price=configured_prices.cost if configured_prices else known.price,
    )
    if known.window:
        return info
    return info._replace(assumption_notice=_describe_assumptions(endpoint, info, settings))


def _configured_prices(endpoint: Endpoint, settings: Settings) -> TokenPrices | None:
    for entry in settings.prices:
        name, _, figures = entry.rpartition("=")
        parsed = [LenientJson(figure.strip(" $")).number for figure in figures.split("/")]
        prices = [price for price in parsed if price is not None]
        if not name or prices != parsed or not 2 <= len(prices) <= 4:
            raise UsageError(
                "Write each of `prices` as MODEL=INPUT/OUTPUT or MODEL=INPUT/OUTPUT/CACHED, "
                "in US dollars for a million tokens, as in my-model=3/15/0.3."
            )
        if name.strip().lower() in (endpoint.label.lower(), endpoint.model.lower()):
            return TokenPrices(*prices)
    return None


def _describe_assumptions(endpoint: Endpoint, info: ModelInfo, settings: Settings) -> str:
    labels = {"tools": "tools", "images": "vision"}
    capabilities = " and ".join(label for name, label in labels.items() if name not in info.unsupported)
    if settings.context_window:
        return f"mc does not know {endpoint.label}, and assumes {capabilities}." if capabilities else ""
    with_capabilities = f", with {capabilities}" if capabilities else ""
    return (
        f"mc does not know {endpoint.label}, and assumes a window of {info.window:,} tokens{with_capabilities}. "
        "To give the real size, run `mc config context_window TOKENS`."
    )


# Model names


def _listed_name(name: str) -> str:
    """Return the name that a model has in a catalog or in a server's list."""
    return _ROUTING_SUFFIX.sub("", name.removeprefix("models/"))


async def server_model_names(server: ModelServer) -> list[str]:
    """List the server's models, newest first. The list is empty if the server has none."""
    models = sorted(await server.list_models(_LIST_TIMEOUT), key=lambda model: -model["created"].count)
    names = (model["id"].text.removeprefix("models/") for model in models)
    return [name for name in names if name.isprintable()]


def catalog_chat_models(provider: Provider) -> list[str]:
    """List a provider's chat models in reverse alphabetical order, which puts most newer versions first."""
    names = [
        model.id
        for entry in _load_catalog().providers
        if entry.id == provider.catalog_id
        for model in entry.models
        if not model.deprecated and (entry.model_match is None or entry.model_match.is_match(model.id))
    ]
    return sorted(filterfalse(_NON_CHAT_MODEL.search, names), reverse=True)


async def available_chat_models(endpoint: Endpoint, key: str = "") -> list[str]:
    """List the server's chat models, or else the catalog's for its provider."""
    async with aclosing(await ModelServer.open(endpoint, key)) as server:
        if names := await server_model_names(server):
            return list(filterfalse(_NON_CHAT_MODEL.search, names))
    return await run_in_daemon_thread(catalog_chat_models, endpoint.provider)


def suggest_model_names(name: str, available: list[str]) -> list[str]:
    """Return the closest available names, or nothing if `name` or a version of it is available."""
    stem = _listed_name(name).lower().removesuffix("-latest")
    versions = re.compile(rf"{re.escape(stem)}(:latest|-latest|-\d{{4}}-?\d\d-?\d\d)?")
    if any(versions.fullmatch(candidate.lower()) for candidate in available):
        return []
    return get_close_matches(name, available, n=3) or get_close_matches(name, available, n=3, cutoff=0)


# The offline catalog


def _load_catalog() -> "DataSnapshot":
    from genai_prices.data_snapshot import get_snapshot  # Slow to import.

    return get_snapshot()


def _look_up(endpoint: Endpoint, is_self_hosted: bool) -> ModelInfo:
    """Find the model by its provider's id, or else by the server's URL and then by its name alone."""
    name = _listed_name(endpoint.model)
    if provider_id := endpoint.provider.catalog_id:
        entry = _find_entry(name, provider_id)
    else:
        entry = _find_entry(name, url=endpoint.address)
        if not entry and endpoint.provider.key_variable == "OPENAI_API_KEY" and not is_self_hosted:
            entry = _find_entry(name.rpartition("/")[2])
    if not entry:
        return ModelInfo()
    provider, model = entry
    window = model.context_window
    # OpenRouter's entry often has a window when the provider's own does not.
    if not window and (routed := _find_entry(f"{provider.id}/{model.id}", "openrouter")):
        window = routed[1].context_window
    price = partial(_catalog_cost, provider, model)
    is_priced = price(Usage(input_tokens=1000)) > 0 or endpoint.model.endswith(":free")
    return ModelInfo(window=window or 0, price=price if is_priced else None)


def _find_entry(
    name: str, provider_id: str | None = None, url: str | None = None
) -> tuple["CatalogProvider", "CatalogModel"] | None:
    with suppress(LookupError):
        return _load_catalog().find_provider_model(name, None, provider_id, url)
    return None


def _catalog_cost(provider: "CatalogProvider", model: "CatalogModel", usage: Usage) -> float:
    import genai_prices

    read, written = usage.cache_shares()
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=usage.output_tokens,
    )
    return float(model.calc_price(tokens, provider).total_price)


# Probes. Each asks one kind of server about the model. On another kind, it returns an empty `ModelInfo`.


async def _run_probe(name: str, server: ModelServer) -> ModelInfo:
    try:
        return await _PROBES[name](server)
    except ModelError:  # The first real request will report the problem.
        return ModelInfo()


async def _probe_llamacpp(server: ModelServer) -> ModelInfo:
    may_be_router = server.provider.name == "llamacpp"
    query = {"model": server.endpoint.model} if may_be_router else {}
    properties = await server.fetch_json(f"{server.provider.api_root}/props", None, 3, **query)
    window = properties["default_generation_settings"]["n_ctx"].count
    tools = properties["chat_template_caps"]["supports_tools"].value
    unsupported = _unsupported(tools=tools, images=properties["modalities"]["vision"].value)
    return ModelInfo(window=window, unsupported=unsupported, is_self_hosted=window > 0)


async def _probe_model_list(server: ModelServer) -> ModelInfo:
    models = await server.list_models()
    names = (server.endpoint.model.lower(), _listed_name(server.endpoint.model).lower())
    matches = [model for name in names for model in models if model["id"].text.lower() == name]
    if not matches and len(models) != 1:  # A server with one model accepts any name.
        return ModelInfo()
    model = (matches or models)[0]
    self_hosted_window = model["max_model_len"].count or model["meta"]["n_ctx"].count
    prices = _parse_openrouter_prices(model["pricing"])
    return ModelInfo(
        window=self_hosted_window or model["context_length"].count or model["context_window"].count,
        output_limit=model["top_provider"]["max_completion_tokens"].count,
        price=prices.cost if prices else None,
        unsupported=_unsupported(
            tools=_supports(model["supported_parameters"], "tools"),
            images=_supports(model["architecture"]["input_modalities"], "image"),
        ),
        is_self_hosted=self_hosted_window > 0,
    )


def _parse_openrouter_prices(pricing: LenientJson) -> TokenPrices | None:
    """Convert US dollars per token. A price that depends on the route is -1, which reads as unknown."""
    names = ("prompt", "completion", "input_cache_read", "input_cache_write")
    prices = [None if (price := pricing[name].number) is None else price * 1e6 for name in names]
    match prices:
        case [float(input_price), float(output_price), cache_read, cache_write]:
            return TokenPrices(input_price, output_price, cache_read, cache_write)
    return None


async def _probe_anthropic(server: ModelServer) -> ModelInfo:
    name = quote(server.endpoint.model, safe="")
    model = await server.fetch_json(f"{server.provider.api_root}/v1/models/{name}")
    return ModelInfo(
        window=model["max_input_tokens"].count,
        output_limit=model["max_tokens"].count,
        unsupported=_unsupported(images=model["capabilities"]["image_input"]["supported"].value),
    )


async def _probe_ollama(server: ModelServer) -> ModelInfo:
    name = server.endpoint.model
    api = f"{server.provider.api_root}/api"
    running = await server.fetch_json(f"{api}/ps")
    if "models" not in running.fields and server.provider.name != "ollama":
        return ModelInfo()
    details = LenientJson()
    with suppress(ModelError):
        details = await server.fetch_json(f"{api}/show", {"model": name})
    capabilities = details["capabilities"]
    tools, images = (_supports(capabilities, feature) for feature in ("tools", "vision"))
    info = ModelInfo(unsupported=_unsupported(tools=tools, images=images))
    if details["remote_host"] or re.search(r"[:-]cloud$", name) or "models" not in running.fields:
        # A remote model runs with the full window that it was trained for.
        metadata = details["model_info"]
        windows = (metadata[key].count for key in metadata.fields if key.endswith(".context_length"))
        return info._replace(window=next(windows, 0))
    loaded = _find_loaded_model(running, name)
    if not loaded:  # Only a loaded model has a window. A request with no prompt loads it.
        try:
            await server.fetch_json(f"{api}/generate", {"model": name}, _OLLAMA_LOAD_TIMEOUT)
        except ModelError:  # It may still load later, and would then silently truncate a long request.
            return info._replace(default_window=_OLLAMA_DEFAULT_WINDOW, is_self_hosted=True)
        loaded = _find_loaded_model(await server.fetch_json(f"{api}/ps"), name)
    return info._replace(
        window=loaded["context_length"].count,
        default_window=_OLLAMA_DEFAULT_WINDOW if loaded else 0,  # Old versions do not report the window.
        is_self_hosted=True,
    )


def _find_loaded_model(running: LenientJson, name: str) -> LenientJson:
    def normalize(spelling: str) -> str:
        return re.sub(r"^(registry\.ollama\.ai/)?library/|:latest$", "", spelling.lower())

    for model in running["models"]:
        if normalize(name) in (normalize(model["name"].text), normalize(model["model"].text)):
            return model
    return LenientJson()


async def _probe_lmstudio(server: ModelServer) -> ModelInfo:
    page = await server.fetch_json(f"{server.provider.api_root}/api/v1/models")
    windows = [
        instance["config"]["context_length"].count
        for model in page["models"]
        for instance in model["loaded_instances"]
        if server.endpoint.model in (model["key"].text, instance["id"].text)
    ]
    return ModelInfo(window=min(windows, default=0), is_self_hosted=bool(windows))


def _supports(capabilities: LenientJson, name: str) -> bool | None:
    """Return None if the server lists no capabilities at all."""
    return name in (capability.text for capability in capabilities) if capabilities else None


def _unsupported(**capabilities: object) -> tuple[str, ...]:
    """Return the names whose value is False. A capability that the server does not mention is assumed."""
    return tuple(name for name, is_supported in capabilities.items() if is_supported is False)


_PROBES: dict[str, Callable[[ModelServer], Awaitable[ModelInfo]]] = {
    "llamacpp": _probe_llamacpp,
    "models": _probe_model_list,
    "anthropic": _probe_anthropic,
    "ollama": _probe_ollama,
    "lmstudio": _probe_lmstudio,
}
