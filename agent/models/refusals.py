"""What a server said of a request that failed, in whatever shape it said it."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from agent.models.protocol import Ending
from indexer.common.lenient_json import LenientJson

WEB_PAGE = 200  # The status of a refusal that is a page for a browser, in place of a reply.

# Other fields may echo the request, in which any word can stand.
_TELLING_FIELDS = (
    *("message", "msg", "error", "errors", "detail", "details", "metadata", "raw"),
    *("code", "type", "status", "param", "loc", "n_ctx", "violations", "quotaId"),
    *("retryDelay", "retry_after", "retry_after_seconds", "retry_after_ms"),
)
_WAIT = re.compile(r"(?:retry|try again|wait)[a-z_]*[ :]+(?:(?:in|after|for) )?((?:[\d.]+ ?[a-z]* ?)+)", re.I)
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|m|h|s|)", re.I)
_SECONDS = {"ms": 0.001, "milli": 0.001, "m": 60, "h": 3600}
_LONGEST_MESSAGE = 300
_LONGEST_WORDS = 4000


class Refusal(Exception):
    """An error status, or a failure under HTTP 200, which has none of its own."""

    def __init__(
        self, status: int | None = None, body: object = None, headers: Mapping[str, str] = {}
    ) -> None:
        said = LenientJson(body)
        code = (said["code"] or said["error"]["code"]).count
        self.status = status or (code if 400 <= code < 600 else None)
        self.words = "; ".join(_telling(said))[:_LONGEST_WORDS]  # For rules to match.
        self.message = " ".join((_message_in(said) or self.words).split())  # For the user.
        self._headers = headers

    @property
    def summary(self) -> str:
        return self.message[:_LONGEST_MESSAGE].rstrip(".") or "it gives no reason"

    def hide(self, secret: str, mask: str) -> None:
        self.message = self.message.replace(secret, mask)

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.words, re.I))

    @property
    def wait(self) -> float:
        """The seconds that the server asks to be left alone, or 0."""
        headers = LenientJson(dict(self._headers))
        if milliseconds := headers["retry-after-ms"].number:
            return milliseconds / 1000
        if seconds := headers["retry-after"].number:
            return seconds
        with suppress(ValueError):
            return max(parsedate_to_datetime(headers["retry-after"].text).timestamp() - self._now(), 0)
        if found := re.search(r"retry_after_ms: (\d+)", self.words):
            return int(found[1]) / 1000
        found = _WAIT.search(self.words)
        durations = _DURATION.findall(found[1]) if found else []
        return sum(float(number) * _SECONDS.get(unit.lower(), 1) for number, unit in durations)

    def _now(self) -> float:
        """The server's own time where it tells it, since the two clocks may differ."""
        try:
            return parsedate_to_datetime(self._headers.get("date", "")).timestamp()
        except ValueError:
            return time.time()


def ending_of(reason: str, error: LenientJson | None = None, has_calls: bool = True) -> Ending:
    """What a server's reason for ending a reply means. Each has its own words, so they are read by their stems."""
    if re.search("error|fail|insufficient|malformed|unexpected|invalid|abort|cancel|time.?out", reason, re.I):
        raise Refusal(body=(error and error.value) or f"the reply ended with `{reason}`")
    if not has_calls and re.search("tool|function", reason, re.I):
        raise Refusal(body="the reply announced a tool call, and had none")
    if re.search("length|max_|limit|exceed", reason, re.I):
        return "length"
    if re.search("filter|refus|safety|recitation|block|prohibit|sensitive|guardrail", reason, re.I):
        return "refused"
    return "complete"


def _telling(said: LenientJson, name: str = "") -> Iterator[str]:
    if said.text:
        yield f"{name}: {said.text}" if name.startswith(("retry", "n_ctx")) else said.text
    elif isinstance(said.value, list):
        yield ".".join(text for item in said for text in _telling(item))
    for field in _TELLING_FIELDS:
        if field in said.fields:
            yield from _telling(said[field], field)


def _message_in(said: LenientJson) -> str:
    """An error may be a string, an object, or either inside an array or an `error` key."""
    for item in said:
        inner = item["metadata"]["raw"] or item["message"] or item["error"] or item["detail"]
        return _message_in(inner) or item.text
    return said.text
