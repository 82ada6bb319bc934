"""Hosted models' windows and prices, from the data that genai-prices ships. It never goes online."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from agent.events import Usage
from agent.models.facts.record import Facts
from agent.models.presets import Endpoint, Provider

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo
    from genai_prices.types import Provider as Seller


def look_up(endpoint: Endpoint, is_self_hosted: bool) -> Facts:
    for seller, model in _entries(endpoint, is_self_hosted):
        is_priced = _cost(seller, model, Usage(input_tokens=1000)) > 0 or endpoint.model.endswith(":free")
        return Facts(
            window=model.context_window or _resold_window(seller, model),
            price=partial(_cost, seller, model) if is_priced else None,
        )
    return Facts()


def names_sold_by(provider: Provider) -> list[str]:
    """In reverse order of their names, which puts most newer versions first."""
    names = [
        model.id
        for seller in _catalogue().providers
        if seller.id == provider.listed_as
        for model in seller.models
        if not model.deprecated and (seller.model_match is None or seller.model_match.is_match(model.id))
    ]
    return sorted(names, reverse=True)


def _entries(endpoint: Endpoint, is_self_hosted: bool) -> Iterator[tuple["Seller", "ModelInfo"]]:
    """A preset keeps its entries when it is moved. Any other server is known by its URL, or taken for a gateway."""
    provider = endpoint.provider
    name = endpoint.model.removeprefix("models/")
    places: list[tuple[str, str | None, str | None]]  # A name, with a seller or a URL if either is known.
    if provider.listed_as:
        places = [(name, provider.listed_as, None)]
    else:
        places = [(name, None, endpoint.address)]
        if provider.key_variable == "OPENAI_API_KEY" and not is_self_hosted:
            places.append((name.rpartition("/")[2], None, None))
    for wanted, seller, url in places:
        with suppress(LookupError):
            yield _catalogue().find_provider_model(wanted, None, seller, url)


def _resold_window(seller: "Seller", model: "ModelInfo") -> int:
    """Some entries have no window, which OpenRouter's entry for the same model has."""
    try:
        _, resold = _catalogue().find_provider_model(f"{seller.id}/{model.id}", None, "openrouter", None)
    except LookupError:
        return 0
    return resold.context_window or 0


def _cost(seller: "Seller", model: "ModelInfo", usage: Usage) -> float:
    import genai_prices

    read, written = usage.cache_shares()
    used = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=usage.output_tokens,
    )
    return float(model.calc_price(used, seller).total_price)


def _catalogue() -> "DataSnapshot":
    from genai_prices.data_snapshot import get_snapshot  # It takes a third of a second.

    return get_snapshot()
