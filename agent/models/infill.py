"""A model that fills in the middle of a file, by whichever form of that its server has."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, NamedTuple

import httpx2

from agent.models.apis.sdks import openai_client
from agent.models.apis.stream import events_of
from agent.models.errors import ServerError
from agent.models.facts.server import Server
from agent.models.failures import classify, connection_failure
from agent.models.presets import Endpoint, Provider
from agent.models.protocol import Json
from agent.models.refusals import WEB_PAGE, Refusal
from agent.tasks import run_in_daemon_thread
from indexer.common.errors import McError
from indexer.common.lenient_json import LenientJson
from indexer.common.secrets.masking import MASK, MIN_SECRET_LENGTH

_MOST_TOKENS = 128
_LONGEST_REPLY = 4000  # Characters, for a server that ignores the limit.
_NO_SUCH_FORM = (None, WEB_PAGE, 400, 404, 405, 422, 501)


@dataclass(frozen=True)
class Gap:
    """A place in a file for the model to fill."""

    path: str
    prefix: str
    suffix: str
    others: tuple[tuple[str, str], ...] = ()  # Paths, each with some of its text.
    comment: str = "#"  # What makes a line a comment in this file.

    @property
    def prompt(self) -> str:
        """The prefix, below the other files as comments, for a server that has no place for them."""
        lines = [line for path, text in self.others for line in (path, *text.split("\n"), "")]
        comments = [f"{self.comment} {line}" if line else "" for line in [*lines, self.path]]
        return "\n".join([*comments, self.prefix]) if self.comment else self.prefix


class Piece(NamedTuple):
    text: str
    is_cut: bool  # The reply ends here, at its limit.
    prompt_tokens: int


class _Form(NamedTuple):
    url: str
    body: Callable[[Gap, int], Json]
    takes_suffix: bool = True


def _plain(gap: Gap, limit: int) -> Json:
    return {"prompt": gap.prompt, "max_tokens": limit, "temperature": 0}


def _with_suffix(gap: Gap, limit: int) -> Json:
    return _plain(gap, limit) | {
        "suffix": gap.suffix or "\n"
    }  # With none, Ollama takes the prompt for a chat.


def _llamacpp(gap: Gap, limit: int) -> Json:
    return {
        "input_prefix": gap.prefix,
        "input_suffix": gap.suffix,
        "input_extra": [{"filename": path, "text": text + "\n"} for path, text in gap.others],
        "n_predict": limit,
        "temperature": 0,
    }


def _ollama_raw(gap: Gap, limit: int) -> Json:
    """Its `/v1/completions` would wrap a lone prefix in the chat template. Its own stream is not SSE."""
    options = {"num_predict": limit, "temperature": 0}
    return {"prompt": gap.prompt, "raw": True, "options": options, "stream": False}


def _forms(provider: Provider) -> list[_Form]:
    """The forms that a server may have, the best first. One at OPENAI_BASE_URL may be of any kind."""
    base = provider.base_url
    if provider.name == "deepseek":
        base = f"{provider.origin.removesuffix('/beta')}/beta"
    is_unknown = provider.is_moved and provider.name in ("", "openai")
    forms = []
    if is_unknown or provider.name == "llamacpp":
        forms.append(_Form(f"{provider.origin}/infill", _llamacpp))
    if provider.name != "llamacpp":
        forms.append(_Form(f"{base}/completions", _with_suffix))
    if is_unknown:
        forms.append(_Form(f"{base}/fim/completions", _with_suffix))  # Mistral's.
        forms.append(_Form(f"{provider.origin}/beta/completions", _with_suffix))  # DeepSeek's.
    if is_unknown or provider.name == "ollama":
        forms.append(_Form(f"{provider.origin}/api/generate", _ollama_raw, takes_suffix=False))
    return [*forms, _Form(f"{base}/completions", _plain, takes_suffix=False)]


class InfillModel:
    def __init__(self, server: Server, client: Any, patience: float) -> None:
        self.server = server
        self._client = client
        self._patience = patience
        *_, self._form = _forms(server.endpoint.provider)

    @classmethod
    async def open(cls, endpoint: Endpoint, patience: float) -> "InfillModel":
        """Finds the server's form by a few tiny requests, which hold none of the user's code."""
        if endpoint.provider.api == "messages":
            raise McError(
                f"{endpoint.label} only chats. Set `completion_model` to a model for code completion."
            )
        server = await Server.open(endpoint)
        try:
            client = await run_in_daemon_thread(
                lambda: openai_client(endpoint.provider, server.key, server.http)
            )
            model = cls(server, client, patience)
            for form in _forms(endpoint.provider)[:-1]:
                if await model._works(form):
                    model._form = form
                    break
        except BaseException:
            await server.aclose()
            raise
        return model

    @property
    def takes_suffix(self) -> bool:
        return self._form.takes_suffix

    async def fill(self, gap: Gap) -> AsyncGenerator[Piece]:
        """The reply as it comes. Closing the generator closes the connection, and so stops the model."""
        size = 0
        try:
            async with aclosing(self._send(self._form, self._form.body(gap, _MOST_TOKENS))) as pieces:
                async for piece in pieces:
                    size += len(piece.text)
                    yield piece._replace(is_cut=piece.is_cut or size > _LONGEST_REPLY)
        except Refusal as refusal:
            raise self._failure(refusal) from None

    async def _works(self, form: _Form) -> bool:
        """Some servers accept a suffix and drop it. A longer one then adds nothing to their count of tokens."""
        try:
            short = await self._count_tokens(form, "\n")
            if not (short and form.takes_suffix):
                return True
            return await self._count_tokens(form, "\nprint(total)\n" * 4) != short
        except Refusal as refusal:
            is_about_form = refusal.status in _NO_SUCH_FORM or refusal.says("suffix|infill")
            # A gateway may answer so for any path that it does not serve. The last form tells a wrong key.
            if is_about_form or refusal.status in (401, 403):
                return False
            raise self._failure(refusal) from None

    async def _count_tokens(self, form: _Form, suffix: str) -> int:
        body = form.body(Gap("sum.py", "total = 1 +", suffix), 1) | {"stream": False}
        return max([piece.prompt_tokens async for piece in self._send(form, body)], default=0)

    async def _send(self, form: _Form, body: Json) -> AsyncGenerator[Piece]:
        endpoint = self.server.endpoint
        body = {"model": endpoint.model, "stream": True} | body
        response = None
        try:
            async with asyncio.timeout(self._patience):
                response = await self._client.post(form.url, body=body, cast_to=httpx2.Response, stream=True)
            async with aclosing(response), aclosing(events_of(response)) as events:
                while True:
                    async with asyncio.timeout(
                        self._patience
                    ):  # In Python 3.11, `wait_for` can lose a cancel.
                        event = await anext(events, None)
                    if event is None:
                        break
                    yield _piece_of(event)
        except TimeoutError:
            raise ServerError(f"{endpoint.address} sent nothing for {self._patience:g} s.") from None
        except Exception as error:
            if isinstance(refused := getattr(error, "response", None), httpx2.Response):
                raise Refusal(refused.status_code, getattr(error, "body", None), refused.headers) from None
            if any(isinstance(cause, httpx2.RequestError) for cause in (error, error.__cause__)):
                raise connection_failure(error, endpoint, has_answered=response is not None) from None
            raise

    def _failure(self, refusal: Refusal) -> ServerError:
        endpoint = self.server.endpoint
        if len(self.server.key) >= MIN_SECRET_LENGTH:  # Some servers quote it back.
            refusal.hide(self.server.key, MASK)
        if refusal.status in (404, 405):
            return ServerError(
                f"{endpoint.address} does not complete text with `{endpoint.model}` ({refusal.summary}). "
                "Check the URL, and that `completion_model` is a model for code completion."
            )
        return classify(refusal, endpoint)


def _piece_of(event: LenientJson) -> Piece:
    """Reads OpenAI's form, Mistral's, which is a chat's, llama.cpp's and Ollama's."""
    choice = next(iter(event["choices"]), LenientJson())
    chat = choice["delta"] or choice["message"]
    text = choice["text"] or chat["content"] or event["content"] or event["response"]
    ending = choice["finish_reason"] or event["stop_type"] or event["done_reason"]
    counted = event["usage"]["prompt_tokens"] or event["tokens_evaluated"]
    return Piece(text.text, ending.text in ("length", "model_length", "limit"), counted.count)
