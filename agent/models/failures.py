"""Sorts a failed request: shrink and retry, wait and retry, or stop with one clear line."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from agent.models.presets import Endpoint
from indexer.base.errors import McError
from indexer.base.secrets import MASK, SHORTEST_SECRET

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|exceeds the context window|maximum context length"
    r"|prompt is too long|input token count.*exceeds|than the context length|Trying to keep the first"
    r"|exceeds the (available )?context (size|length)",
    re.I,
)
_WINDOW = re.compile(
    r'"n_ctx": (\d+)|maximum context length is (\d+)|> (\d+) maximum|tokens allowed \((\d+)\)'
    r"|context length of only (\d+)"
)
_OUT_OF_CREDIT = re.compile(r"insufficient_quota|enforced_spend_limit|limit: 0\b|PerDay|per day|daily", re.I)
_WILL_NOT_PASS = re.compile(
    r"Failed to parse tool call|requires --jinja|invalid_request_error|invalid_prompt"
)
_DELAY = re.compile(r'(?:retry in |try again in |"retryDelay": ")([\d.]+)s')
_LONGEST_MESSAGE = 300


class Overflow(McError):
    """The request was too long for the model's window."""

    def __init__(self, message: str, window: int) -> None:
        super().__init__(message)
        self.window = window  # 0 where the server does not say.


class Transient(McError):
    """A failure that may pass."""

    def __init__(self, message: str, delay: float = 0) -> None:
        super().__init__(message)
        self.delay = delay  # Seconds that the server asks for, or 0.


class _Refusal(NamedTuple):
    """What a server said of a failed request."""

    status: int | None
    message: str
    body: str  # All of it, as JSON.
    retry_after: str


def classify(error: Exception, endpoint: Endpoint, key: str) -> McError:
    import openai

    where = endpoint.address
    if isinstance(error, openai.APITimeoutError):
        return McError(f"{where} did not answer in time. Check the server, then try again.")
    if isinstance(error, openai.APIConnectionError):
        cause = _root_cause(error)
        if re.search("disconnected|reset|closed|broken pipe", cause, re.I):
            return Transient(f"{where} dropped the connection.")
        return McError(
            f"Cannot reach {where} ({cause or 'no answer'}). Check the URL and that the server runs."
        )
    refusal = _read_refusal(error, key)
    if _OVERFLOW.search(refusal.body):
        size = _WINDOW.search(refusal.body)
        return Overflow(
            f"{endpoint.label}: {refusal.message}.", int(size[size.lastindex or 0]) if size else 0
        )
    if advice := _advice(refusal, endpoint):
        return McError(advice)
    status = f" ({refusal.status})" if refusal.status else ""
    if _may_pass(refusal):
        delay = re.fullmatch(r"(\d+\.?\d*)", refusal.retry_after) or _DELAY.search(refusal.body)
        return Transient(f"{where} failed{status}: {refusal.message}.", float(delay[1]) if delay else 0)
    return McError(f"{where} refused the request{status}: {refusal.message}.")


def _root_cause(error: BaseException) -> str:
    """The system's own words for a connection error, which the SDK's layers wrap in vaguer ones."""
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, ConnectionError) and cause.errno:
            return os.strerror(cause.errno)
    return next(filter(None, map(str, causes)), "").rpartition("] ")[2]


def _causes(error: BaseException) -> Iterator[BaseException]:
    cause = error.__cause__ or error.__context__
    if isinstance(cause, BaseExceptionGroup):  # It has one error for each address that was tried.
        cause = cause.exceptions[0]
    if cause:
        yield cause
        yield from _causes(cause)


def _read_refusal(error: Exception, key: str) -> _Refusal:
    body = getattr(error, "body", None)
    message = _message_in(body) or str(error)
    if len(key) >= SHORTEST_SECRET:  # Some servers quote it back.
        message = message.replace(key, MASK)
    code = body.get("code") if isinstance(body, dict) else None
    headers = getattr(getattr(error, "response", None), "headers", {})
    return _Refusal(
        status=getattr(error, "status_code", None) or (code if isinstance(code, int) else None),
        message=" ".join(message.split())[:_LONGEST_MESSAGE].rstrip("."),
        body=json.dumps(body, default=str),
        retry_after=headers.get("retry-after", ""),
    )


def _message_in(body: Any) -> str:
    """An error may be a string, an object, or either inside an array or an `error` key."""
    if isinstance(body, list) and body:
        return _message_in(body[0])
    if isinstance(body, dict):
        return _message_in(body.get("message") or body.get("error") or body.get("detail"))
    return body if isinstance(body, str) else ""


def _advice(refusal: _Refusal, endpoint: Endpoint) -> str | None:
    """What to do about a wrong key, model or URL, or an empty account."""
    status = refusal.status
    where = endpoint.address
    if status == 401 or (status in (400, 403) and re.search(r"API.key", refusal.body, re.I)):
        other_way = f", or run `mc auth {endpoint.provider.name}`" if endpoint.may_use_keyring else ""
        return f"{where} refused the key ({status}). Check {endpoint.provider.key_variable}{other_way}."
    if status == 404 and "model" in refusal.body.lower():
        return f"{where} has no model `{endpoint.model}` ({refusal.message}). Check --model or MC_MODEL."
    if status in (404, 405):
        return f"{where} is not a model API ({status}). Check the URL, which usually ends in /v1."
    needs_payment = status == 402 and not refusal.retry_after
    if needs_payment or (status in (429, None) and _OUT_OF_CREDIT.search(refusal.body)):
        return f"{endpoint.label} is out of credit or quota: {refusal.message}."
    return None


def _may_pass(refusal: _Refusal) -> bool:
    if refusal.status == 429:
        return True
    is_passing_status = refusal.status is None or refusal.status in (402, 408, 409) or refusal.status >= 500
    return is_passing_status and not _WILL_NOT_PASS.search(refusal.body)
