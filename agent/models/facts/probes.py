"""Asks each kind of server what it can tell about a model. Another kind has no such page, and tells nothing."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import quote

from agent.models.errors import ServerError
from agent.models.facts.record import Facts, Rates
from agent.models.facts.server import Server
from indexer.common.lenient_json import LenientJson

_OLLAMA_DEFAULT_WINDOW = 4096
_LOADING_SECONDS = 300


async def _llamacpp(server: Server) -> Facts:
    may_be_router = server.endpoint.provider.name == "llamacpp"
    query = {"model": server.endpoint.model} if may_be_router else {}
    properties = await server.fetch(f"{server.origin}/props", None, 3, **query)
    window = properties["default_generation_settings"]["n_ctx"].count
    return Facts(
        window=window,
        lacks=_lacking(
            tools=properties["chat_template_caps"]["supports_tools"].value,
            images=properties["modalities"]["vision"].value,
        ),
        is_self_hosted=window > 0,
    )


async def _model_list(server: Server) -> Facts:
    listed = await server.listed_models()
    named = [model for model in listed if model["id"].text.lower() == server.endpoint.model.lower()]
    if not named and len(listed) != 1:  # A server of one model answers to any name.
        return Facts()
    model = (named or listed)[0]
    own_window = model["max_model_len"].count or model["meta"]["n_ctx"].count
    return Facts(
        window=own_window or model["context_length"].count or model["context_window"].count,
        output_limit=model["top_provider"]["max_completion_tokens"].count,
        price=_listed_price(model["pricing"]),
        lacks=_lacking(
            tools=_has(model["supported_parameters"], "tools"),
            images=_has(model["architecture"]["input_modalities"], "image"),
        ),
        is_self_hosted=own_window > 0,
    )


def _listed_price(pricing: LenientJson) -> Rates | None:
    """OpenRouter's list has US dollars for one token, and -1 where the price depends on the route."""
    names = ("prompt", "completion", "input_cache_read", "input_cache_write")
    rates = [None if (rate := pricing[name].number) is None else rate * 1e6 for name in names]
    match rates:
        case [float(input_rate), float(output_rate), cached, cache_write]:
            return Rates(input_rate, output_rate, cached, cache_write)
    return None


async def _anthropic(server: Server) -> Facts:
    model = await server.fetch(f"{server.origin}/v1/models/{quote(server.endpoint.model, safe='')}")
    return Facts(
        window=model["max_input_tokens"].count,
        output_limit=model["max_tokens"].count,
        lacks=_lacking(images=model["capabilities"]["image_input"]["supported"].value),
    )


async def _ollama(server: Server) -> Facts:
    name = server.endpoint.model
    running = await server.fetch(f"{server.origin}/api/ps")
    if "models" not in running.fields and server.endpoint.provider.name != "ollama":
        return Facts()
    shown = LenientJson()
    with suppress(ServerError):
        shown = await server.fetch(f"{server.origin}/api/show", {"model": name})
    capabilities = shown["capabilities"]
    facts = Facts(lacks=_lacking(tools=_has(capabilities, "tools"), images=_has(capabilities, "vision")))
    if shown["remote_host"] or re.search(r"[:-]cloud$", name) or "models" not in running.fields:
        # It runs elsewhere, with all the window that it was trained for.
        details = shown["model_info"]
        windows = (details[key].count for key in details.fields if key.endswith(".context_length"))
        return facts._replace(window=next(windows, 0))
    loaded = _loaded(running, name)
    if not loaded:  # Only a loaded model has a window. A request with no prompt loads it.
        try:
            await server.fetch(f"{server.origin}/api/generate", {"model": name}, _LOADING_SECONDS)
        except ServerError:  # It may load for the request itself, and would cut a long one in silence.
            return facts._replace(usual_window=_OLLAMA_DEFAULT_WINDOW, is_self_hosted=True)
        loaded = _loaded(await server.fetch(f"{server.origin}/api/ps"), name)
    return facts._replace(
        window=loaded["context_length"].count,
        usual_window=_OLLAMA_DEFAULT_WINDOW if loaded else 0,  # An old Ollama, which does not tell.
        is_self_hosted=True,
    )


def _loaded(running: LenientJson, name: str) -> LenientJson:
    def plain(spelling: str) -> str:
        return re.sub(r"^(registry\.ollama\.ai/)?library/|:latest$", "", spelling.lower())

    models = running["models"]
    return next(
        (model for model in models if plain(name) in (plain(model["name"].text), plain(model["model"].text))),
        LenientJson(),
    )


async def _lmstudio(server: Server) -> Facts:
    page = await server.fetch(f"{server.origin}/api/v1/models")
    windows = [
        instance["config"]["context_length"].count
        for model in page["models"]
        for instance in model["loaded_instances"]
        if server.endpoint.model in (model["key"].text, instance["id"].text)
    ]
    return Facts(window=min(windows, default=0), is_self_hosted=bool(windows))


def _has(abilities: LenientJson, wanted: str) -> bool | None:
    return wanted in (ability.text for ability in abilities) if abilities else None


def _lacking(**abilities: object) -> tuple[str, ...]:
    """Those that a server denies. One that it does not mention is taken to be there."""
    return tuple(name for name, is_there in abilities.items() if is_there is False)


PROBES: dict[str, Callable[[Server], Awaitable[Facts]]] = {
    "llamacpp": _llamacpp,
    "models": _model_list,
    "anthropic": _anthropic,
    "ollama": _ollama,
    "lmstudio": _lmstudio,
}
