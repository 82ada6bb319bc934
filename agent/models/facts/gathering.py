"""Joins what the user, the server and the catalogue say of a model, in that order."""

import asyncio
from functools import partial, reduce

from agent.models.errors import ServerError
from agent.models.facts.catalogue import look_up
from agent.models.facts.probes import PROBES
from agent.models.facts.record import Facts, Rates
from agent.models.facts.server import Server
from agent.models.presets import Endpoint
from agent.tasks import run_in_daemon_thread
from indexer.common.errors import UsageError
from indexer.common.lenient_json import LenientJson
from indexer.common.settings import Settings


async def gather_facts(server: Server, settings: Settings) -> Facts:
    """`context_window` overrides any guess, but cannot raise a window that the server tells."""
    endpoint = server.endpoint
    price = _set_price(endpoint, settings)
    answers = await asyncio.gather(*(_probe(name, server) for name in endpoint.provider.probes))
    told = reduce(Facts.over, answers, Facts())
    known = told.over(await run_in_daemon_thread(partial(look_up, endpoint, told.is_self_hosted)))
    certain = [window for window in (told.window, settings.context_window) if window]
    window = min(certain, default=known.window or known.usual_window or endpoint.provider.usual_window)
    facts = known._replace(window=window, price=price or known.price)
    return facts if known.window else facts._replace(assumed=_assumptions(endpoint, facts, settings))


async def _probe(name: str, server: Server) -> Facts:
    try:
        return await PROBES[name](server)
    except ServerError:  # The request itself will say what is wrong.
        return Facts()


def _set_price(endpoint: Endpoint, settings: Settings) -> Rates | None:
    for entry in settings.prices:
        name, _, figures = entry.rpartition("=")
        rates = [LenientJson(figure.strip(" $")).number for figure in figures.split("/")]
        valid = [rate for rate in rates if rate is not None]
        if not name or valid != rates or not 2 <= len(valid) <= 4:
            raise UsageError(
                "Write each of `prices` as MODEL=INPUT/OUTPUT or MODEL=INPUT/OUTPUT/CACHED, "
                "in US dollars for a million tokens, as in my-model=3/15/0.3."
            )
        if name.strip().lower() in (endpoint.label.lower(), endpoint.model.lower()):
            return Rates(*valid)
    return None


def _assumptions(endpoint: Endpoint, facts: Facts, settings: Settings) -> str:
    abilities = [word for name, word in (("tools", "tools"), ("images", "vision")) if name not in facts.lacks]
    if settings.context_window:
        return (
            f"mc does not know {endpoint.label}, and assumes {' and '.join(abilities)}." if abilities else ""
        )
    also = f", with {' and '.join(abilities)}" if abilities else ""
    return (
        f"mc does not know {endpoint.label}, and assumes a window of {facts.window:,} tokens{also}. "
        "To give the real size, run `mc config context_window TOKENS`."
    )
