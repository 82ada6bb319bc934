"""One named model, and how a request to it survives a server that refuses, fails or stalls."""

import traceback
from asyncio import shield, sleep, wrap_future
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from agent.events import Emit, Notice, Retry, Usage
from agent.models.apis.base import Api
from agent.models.apis.chat import ChatApi
from agent.models.apis.messages import MessagesApi
from agent.models.apis.responses import ResponsesApi
from agent.models.attempt import Attempt
from agent.models.concessions import give_way, lower_limit
from agent.models.dialect import Dialect
from agent.models.errors import Overflow, ServerError, Stalled, Transient
from agent.models.facts.gathering import gather_facts
from agent.models.facts.record import Facts
from agent.models.facts.server import Server
from agent.models.failures import classify
from agent.models.memory import Memory
from agent.models.options import MESSAGES_API, Options
from agent.models.plainer import allowed_form
from agent.models.presets import resolve_endpoint
from agent.models.protocol import ModelRequest, Reply
from agent.models.refusals import Refusal
from agent.models.spending import Meter
from indexer.common.errors import McError, describe_error
from indexer.common.secrets.masking import MASK, MIN_SECRET_LENGTH
from indexer.common.settings import Settings

_APIS: dict[str, type[Api]] = {"chat": ChatApi, "responses": ResponsesApi, "messages": MessagesApi}
_RETRIES = 3
_LONGEST_WAIT = 120  # Seconds.
_CHARACTERS_PER_TOKEN = 3
_INTRODUCED = "introduced"


class Model:
    def __init__(self, server: Server, facts: Facts, settings: Settings) -> None:
        self.server = server
        self.endpoint = server.endpoint
        self.facts = facts
        self._timeout = settings.model_timeout
        self._dialect = Dialect(self.endpoint, facts, settings)
        self._clients: dict[type[Api], Future[Any]] = {}
        self._client_for(self._api(self._dialect.options_for(0)))  # Retrieval can overlap the SDK's import.

    @classmethod
    async def connect(cls, name: str, settings: Settings) -> "Model":
        server = await Server.open(resolve_endpoint(name, settings))
        return cls(server, await gather_facts(server, settings), settings)

    async def ask(self, request: ModelRequest, emit: Emit, meter: Meter) -> Reply:
        """The model's reply, whose text is emitted as it arrives."""
        options = self._dialect.options_for(request.size)
        patience = self._timeout
        failures = 0
        refusals: list[Refusal] = []
        while True:
            meter.require_allowance()
            try:
                return await self._ask_once(request, options, patience, emit, meter)
            except Refusal as refusal:
                failure = self._failure_unless_cured(refusal, options, refusals)
                refusals.append(refusal)
            except Stalled as stalled:
                if patience > self._timeout:
                    raise ServerError(f"{stalled} If it is only slow, raise `model_timeout`.") from None
                patience *= 2
                failure = stalled
            except ServerError as error:
                failure = error
            if failure:
                await _wait_out(failure, failures, emit)
                failures += 1

    def introduction(self) -> str:
        """What has been assumed of a model that nobody knows, unless the user has been told before."""
        memory = Memory(self.endpoint)
        if not self.facts.assumed or _INTRODUCED in memory.recall():
            return ""
        memory.keep([_INTRODUCED])
        return self.facts.assumed

    async def close(self) -> None:
        await self.server.aclose()

    async def _ask_once(
        self, request: ModelRequest, options: Options, patience: float, emit: Emit, meter: Meter
    ) -> Reply:
        options.wanted.clear()
        api = self._api(options)
        attempt = Attempt(api, self.endpoint, emit)
        try:
            body = api.body(allowed_form(request, options), options)
            for loss in self._dialect.untold_losses(options):
                emit(Notice(loss))
            reply = await attempt.run(await shield(wrap_future(self._client_for(api))), body, patience)
        except (Refusal, McError, OSError):
            raise
        except Exception as error:
            raise McError(_own_fault(error)) from None
        finally:
            if attempt.size or attempt.reader.ending or attempt.reader.usage.input_tokens:
                meter.add(self._priced(attempt, request))
        self._dialect.learn(options)
        return reply

    def _failure_unless_cured(
        self, refusal: Refusal, options: Options, earlier: list[Refusal]
    ) -> ServerError | None:
        """None if the refusal has changed the options, so that the next try differs."""
        if len(self.server.key) >= MIN_SECRET_LENGTH:  # Some servers quote it back.
            refusal.hide(self.server.key, MASK)
        if lower_limit(options, refusal):
            return None
        failure = classify(refusal, self.endpoint)
        is_settled = not isinstance(failure, Transient) or any(
            before.words == refusal.words for before in earlier
        )
        if not isinstance(failure, Overflow) and give_way(options, refusal, is_settled):
            return None
        if refusal.status == 404 and earlier and earlier[-1].status == 404 and earlier[-1].says("model"):
            return classify(
                earlier[-1], self.endpoint
            )  # The API that was tried first is there, and the model is not.
        return failure

    def _api(self, options: Options) -> Api:
        provider = self.endpoint.provider
        if provider.api == "messages" and provider.is_moved and not options.allow(MESSAGES_API):
            return ChatApi(self.endpoint)
        return _APIS[provider.api](self.endpoint)

    def _client_for(self, api: Api) -> Future[Any]:
        if type(api) not in self._clients:
            maker = ThreadPoolExecutor(1)
            self._clients[type(api)] = maker.submit(api.make_client, self.server.key, self.server.http)
        return self._clients[type(api)]

    def _priced(self, attempt: Attempt, request: ModelRequest) -> Usage:
        """A try's tokens, with their cost. A server that gave no count, as in a cut stream, still bills them."""
        usage = attempt.reader.usage
        if usage.cost is not None and self.endpoint.provider.reports_cost:
            return usage
        if self.facts.price is None:
            return replace(usage, cost=None)
        is_counted = usage.output_tokens and attempt.reader.ending
        written = (
            usage.output_tokens
            if is_counted
            else max(usage.output_tokens, attempt.size // _CHARACTERS_PER_TOKEN)
        )
        billed = replace(usage, input_tokens=usage.input_tokens or request.size, output_tokens=written)
        return replace(usage, cost=self.facts.price(billed), is_estimate=billed != usage)


async def _wait_out(failure: ServerError, earlier_failures: int, emit: Emit) -> None:
    """Wait before the next try, or raise the failure if there is to be none."""
    if not isinstance(failure, Transient) or earlier_failures == _RETRIES:
        raise failure from None
    if failure.wait > _LONGEST_WAIT:
        raise ServerError(f"{failure} It asks for a wait of {failure.wait:.0f} s.") from None
    wait = failure.wait or 0.5 * 3**earlier_failures
    emit(Retry(f"{failure} Trying again in {wait:.3g} s.", wait))
    await sleep(wait)


def _own_fault(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    return f"This is a fault in mc itself: {describe_error(error)} ({place}). Please report it."
