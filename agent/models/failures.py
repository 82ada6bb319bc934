"""Sorts a failed request: shrink and retry, wait and retry, or stop with one clear line."""

import os
import re
import ssl
from collections.abc import Iterator

import httpx2

from agent.models.errors import Overflow, ServerError, Transient, Unexplained
from agent.models.presets import Endpoint
from agent.models.refusals import WEB_PAGE, Refusal
from indexer.common.network import proxy_for

_INPUT = r"(context(?! deadline)|prompt|input|tokens?|payload|entity)"
_EXCESS = r"(exceed|overflow|too.(long|large|many|big)|(longer|larger|greater|more) than)"
_OVERFLOW = rf"{_INPUT}[^;]{{0,60}}{_EXCESS}|{_EXCESS}[^;]{{0,40}}{_INPUT}|context.(length|size|window|limit)"
_WINDOW = re.compile(
    r"n_ctx: (\d+)|context (?:length|size|window) (?:is|of|of only) (\d+)|> (\d+)|tokens allowed \((\d+)\)"
)
_OTHER_LIMITS = r"rate.?limit|quota|per.min|too many requests|image|time.?out|timed out|please wait"
_ONE_REQUEST = re.compile(r"limit:? (\d+), requested:? (\d+)", re.I)
_OUT_OF_CREDIT = r"insufficient_quota|enforced_spend_limit|limit: 0\b|PerDay|per day|daily"
_WILL_NOT_PASS = r"Failed to parse tool call|requires --jinja|invalid_request_error|invalid_prompt"


def classify(refusal: Refusal, endpoint: Endpoint) -> ServerError:
    where = endpoint.address
    status = f" ({refusal.status})" if refusal.status else ""
    if overflow := _as_overflow(refusal, endpoint):
        return overflow
    if advice := _advice(refusal, endpoint):
        return ServerError(advice)
    if _may_pass(refusal):
        return Transient(f"{where} failed{status}: {refusal.summary}.", refusal.wait)
    kind = Unexplained if refusal.status in (400, 422) else ServerError
    return kind(f"{where} refused the request{status}: {refusal.summary}.")


def _as_overflow(refusal: Refusal, endpoint: Endpoint) -> Overflow | None:
    message = f"{endpoint.label}: {refusal.summary}."
    rate = _ONE_REQUEST.search(refusal.words)
    if rate and 0 < int(rate[1]) < int(rate[2]):  # It alone is over the tokens allowed in a minute.
        return Overflow(message, int(rate[1]))
    is_about_size = refusal.says(_OVERFLOW) and not refusal.says(_OTHER_LIMITS)
    if refusal.status == 413 or (is_about_size and refusal.status in (400, 402, 422, 500, None)):
        size = _WINDOW.search(refusal.words)
        return Overflow(message, int(size[size.lastindex or 0]) if size else 0)
    return None


def connection_failure(error: BaseException, endpoint: Endpoint, has_answered: bool) -> ServerError:
    where = endpoint.address
    causes = [error, *_causes(error)]
    cause = _own_words(causes)
    if any(isinstance(inner, ssl.SSLCertVerificationError) for inner in causes):
        return ServerError(
            f"The certificate of {where} is not trusted ({cause}). "
            "If your company signs it, name its PEM file in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS."
        )
    dropped = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError, ConnectionResetError)
    if has_answered or any(isinstance(inner, dropped) for inner in causes):
        return Transient(f"{where} dropped the connection.")
    if proxy := proxy_for(endpoint.address):
        return ServerError(
            f"Cannot reach {where} through the proxy {proxy.url} ({cause or 'no answer'}). "
            "Check the proxy, or add the host to NO_PROXY."
        )
    return ServerError(
        f"Cannot reach {where} ({cause or 'no answer'}). Check the URL and that the server runs."
    )


def _own_words(causes: list[BaseException]) -> str:
    """The system's own words for a connection error, which the SDK's layers wrap in vaguer ones."""
    for cause in causes:
        if isinstance(cause, ConnectionError) and cause.errno:
            return os.strerror(cause.errno)
        if isinstance(cause, ssl.SSLCertVerificationError) and cause.verify_message:
            return cause.verify_message.rstrip(".")
    return next(filter(None, map(str, reversed(causes[1:] or causes))), "").rpartition("] ")[2]


def _causes(error: BaseException) -> Iterator[BaseException]:
    cause = error.__cause__ or error.__context__
    if isinstance(cause, BaseExceptionGroup):  # It has one error for each address that was tried.
        cause = cause.exceptions[0]
    if cause:
        yield cause
        yield from _causes(cause)


def _advice(refusal: Refusal, endpoint: Endpoint) -> str | None:
    """What to do about a wrong key, model or URL, or an empty account."""
    status = refusal.status
    where = endpoint.address
    if status == 401 or (status in (400, 403) and refusal.says(r"API.key")):
        other_way = f", or run `mc auth {endpoint.provider.name}`" if endpoint.may_use_keyring else ""
        return f"{where} refused the key ({status}). Check {endpoint.provider.key_variable}{other_way}."
    if status == 404 and refusal.says("model"):
        return f"{where} has no model `{endpoint.model}` ({refusal.summary}). Check --model or MC_MODEL."
    if status in (404, 405, WEB_PAGE):
        reason = "" if refusal.says("<html|<!doctype") else f": {refusal.summary}"
        return f"{where} does not serve this request ({status}{reason}). Check the URL, which usually ends in /v1."
    needs_payment = status == 402 and not refusal.wait
    if (
        needs_payment
        or (status in (429, None) and refusal.says(_OUT_OF_CREDIT))
        or refusal.says("credit balance")
    ):
        return f"{endpoint.label} is out of credit or quota: {refusal.summary}."
    return None


def _may_pass(refusal: Refusal) -> bool:
    if refusal.status == 429:
        return True
    is_passing_status = refusal.status is None or refusal.status in (402, 408, 409) or refusal.status >= 500
    return is_passing_status and not refusal.says(_WILL_NOT_PASS)
