"""The errors of a model request, and the rules that classify a server's error response as one of them.

Servers share no error codes, so the rules match the HTTP status and the text of the response.
"""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from agent.models.providers import Endpoint
from indexer.common.errors import McError
from indexer.common.lenient_json import LenientJson


class ModelError(McError):
    """The server failed or rejected the request. Bugs in mc never raise this."""


class ContextOverflowError(ModelError):
    """The request was too long for the model."""

    def __init__(self, message: str, window: int = 0) -> None:
        super().__init__(message)
        self.window = window  # 0 if the server does not report it.


class BadRequestError(ModelError):
    """The server rejected the request for an unrecognised reason, which may be its length."""


class RetryableError(ModelError):
    """A temporary failure."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # Seconds. 0 if the server does not say.


class StreamTimeoutError(RetryableError):
    """The server stopped sending its reply."""


class IncompleteReplyError(McError):
    """The reply reached the output limit, was stopped by the provider's filter, or had to do without tools."""

    def __init__(self, message: str, finish_reason: str) -> None:
        super().__init__(message)
        self.finish_reason = finish_reason


class CostLimitError(McError):
    """`--max-cost` is reached, so no more requests are sent."""


HTML_PAGE_STATUS = 200  # The status of an `ErrorResponse` for a web page that came instead of a reply.

# Other fields may echo the request, whose text must not match a rule.
_ERROR_FIELDS = (
    *("message", "msg", "error", "errors", "detail", "details", "metadata", "raw"),
    *("code", "type", "status", "param", "loc", "n_ctx", "violations", "quotaId"),
    *("retryDelay", "retry_after", "retry_after_seconds", "retry_after_ms"),
)
_RETRY_HINT = re.compile(
    r"(?:retry|try again|wait)[a-z_]*[ :]+(?:(?:in|after|for) )?((?:[\d.]+ ?[a-z]* ?)+)", re.I
)
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|m|h|s|)", re.I)
_SECONDS_PER_UNIT = {"ms": 0.001, "milli": 0.001, "m": 60, "h": 3600}
_BAD_SAMPLE = r"(tool_use|output_parse)_failed|failed_generation|error parsing tool call"
_MAX_SUMMARY_CHARS = 300
_MAX_TEXT_CHARS = 4000


class ErrorResponse(Exception):
    """A server's error before it is classified. One that arrives inside a stream may have no status."""

    def __init__(
        self, status: int | None = None, body: object = None, headers: Mapping[str, str] = {}
    ) -> None:
        error = LenientJson(body)
        code = (error["code"] or error["error"]["code"]).count
        self.status = status or (code if 400 <= code < 600 else None)
        self.text = "; ".join(_error_texts(error))[:_MAX_TEXT_CHARS]  # What the rules match.
        self.message = " ".join((_error_message(error) or self.text).split())  # What the user sees.
        self._headers = headers

    @property
    def summary(self) -> str:
        return self.message[:_MAX_SUMMARY_CHARS].rstrip(".") or "it gives no reason"

    @property
    def is_bad_sample(self) -> bool:
        """Whether the server could not parse what the model wrote. The request itself was valid."""
        return self.matches(_BAD_SAMPLE)

    def matches(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.text, re.I))

    @property
    def retry_after(self) -> float:
        """The seconds to wait before a retry, from the headers or the text. 0 if neither says."""
        headers = LenientJson(dict(self._headers))
        if milliseconds := headers["retry-after-ms"].number:
            return milliseconds / 1000
        if seconds := headers["retry-after"].number:
            return seconds
        with suppress(ValueError):
            retry_at = parsedate_to_datetime(headers["retry-after"].text).timestamp()
            return max(retry_at - self._server_time(), 0)
        if found := re.search(r"retry_after_ms: (\d+)", self.text):
            return int(found[1]) / 1000
        found = _RETRY_HINT.search(self.text)
        durations = _DURATION.findall(found[1]) if found else []
        return sum(float(number) * _SECONDS_PER_UNIT.get(unit.lower(), 1) for number, unit in durations)

    def _server_time(self) -> float:
        """Prefer the `Date` header, since the server's clock may differ from ours."""
        try:
            return parsedate_to_datetime(self._headers.get("date", "")).timestamp()
        except ValueError:
            return time.time()


def _error_texts(error: LenientJson, field_name: str = "") -> Iterator[str]:
    """Yield the text of every error field. A retry delay or a window size keeps its field's name."""
    if error.text:
        yield f"{field_name}: {error.text}" if field_name.startswith(("retry", "n_ctx")) else error.text
    elif isinstance(error.value, list):
        yield ".".join(text for item in error for text in _error_texts(item))
    for field in _ERROR_FIELDS:
        if field in error.fields:
            yield from _error_texts(error[field], field)


def _error_message(error: LenientJson) -> str:
    """Find the message in a string or an object, either of which may be nested in an array or a key."""
    for item in error:
        inner = item["metadata"]["raw"] or item["message"] or item["error"] or item["detail"]
        return _error_message(inner) or item.text
    return error.text


_INPUT = r"(context(?! deadline)|prompt|input|tokens?|payload|entity)"
_EXCESS = r"(exceed|overflow|too.(long|large|many|big)|(longer|larger|greater|more) than)"
_OVERFLOW = rf"{_INPUT}[^;]{{0,60}}{_EXCESS}|{_EXCESS}[^;]{{0,40}}{_INPUT}|context.(length|size|window|limit)"
_WINDOW_SIZE = re.compile(
    r"n_ctx: (\d+)|context (?:length|size|window) (?:is|of|of only) (\d+)|> (\d+)|tokens allowed \((\d+)\)"
)
_OTHER_LIMITS = r"rate.?limit|quota|per.min|too many requests|image|time.?out|timed out|please wait"
_TOKEN_RATE_LIMIT = re.compile(r"limit:? (\d+), requested:? (\d+)", re.I)
_OUT_OF_CREDIT = r"insufficient_quota|enforced_spend_limit|limit: 0\b|PerDay|per day|daily"
_PERMANENT_FAILURE = r"Failed to parse tool call|requires --jinja|invalid_request_error|invalid_prompt"


def classify_error(response: ErrorResponse, endpoint: Endpoint) -> ModelError:
    """Choose the error that tells the caller whether to shorten the request, retry it or stop."""
    status = f" ({response.status})" if response.status else ""
    failure = RetryableError(f"{endpoint.address} failed{status}: {response.summary}.", response.retry_after)
    if response.is_bad_sample:
        return failure
    if overflow := _as_overflow(response, endpoint):
        return overflow
    if advice := _configuration_advice(response, endpoint):
        return ModelError(advice)
    if _is_retryable(response):
        return failure
    error_type = BadRequestError if response.status in (400, 422) else ModelError
    return error_type(f"{endpoint.address} refused the request{status}: {response.summary}.")


def rejects_key(status: int | None, text: str) -> bool:
    return status == 401 or (status in (400, 403) and bool(re.search("API.key", text, re.I)))


def _as_overflow(response: ErrorResponse, endpoint: Endpoint) -> ContextOverflowError | None:
    message = f"{endpoint.label}: {response.summary}."
    rate = _TOKEN_RATE_LIMIT.search(response.text)
    if rate and 0 < int(rate[1]) < int(rate[2]):  # This one request exceeds the tokens per minute.
        return ContextOverflowError(message, int(rate[1]))
    is_about_size = response.matches(_OVERFLOW) and not response.matches(_OTHER_LIMITS)
    if response.status == 413 or (is_about_size and response.status in (400, 402, 422, 500, None)):
        size = _WINDOW_SIZE.search(response.text)
        return ContextOverflowError(message, int(size[size.lastindex or 0]) if size else 0)
    return None


def _configuration_advice(response: ErrorResponse, endpoint: Endpoint) -> str | None:
    """Explain how to fix a wrong key, model or URL, or an empty account."""
    status = response.status
    address = endpoint.address
    if rejects_key(status, response.text):
        alternative = f", or run `mc auth {endpoint.provider.name}`" if endpoint.may_use_keyring else ""
        return f"{address} refused the key ({status}). Check {endpoint.provider.key_variable_in_use}{alternative}."
    if status == 404 and response.matches("model"):
        return f"{address} has no model `{endpoint.model}` ({response.summary}). Check --model or MC_MODEL."
    if status in (404, 405, HTML_PAGE_STATUS):
        reason = "" if response.matches("<html|<!doctype") else f": {response.summary}"
        return f"{address} does not serve this request ({status}{reason}). Check the URL, which usually ends in /v1."
    is_out_of_quota = status in (429, None) and response.matches(_OUT_OF_CREDIT)
    if is_out_of_quota or (status == 402 and not response.retry_after) or response.matches("credit balance"):
        return f"{endpoint.label} is out of credit or quota: {response.summary}."
    return None


def _is_retryable(response: ErrorResponse) -> bool:
    status = response.status
    if status == 429:
        return True
    has_retryable_status = status is None or status in (402, 408, 409) or status >= 500
    return has_retryable_status and not response.matches(_PERMANENT_FAILURE)
