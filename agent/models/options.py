"""The optional parts of a request, and what mc does when a server rejects one.

An adapter calls `RequestOptions.try_option` before it adds an optional part, and has a fallback for False.
After an error, `RequestOptions.reject_option` finds the part in `_RULES`. After a success,
the client keeps the options, so that later requests use the fallback from the start.
"""

import json
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from agent.models.catalog import ModelInfo
from agent.models.errors import HTML_PAGE_STATUS, ErrorResponse
from agent.models.providers import Endpoint, Provider
from indexer.common.filesystem import make_private_folder, write_atomically
from indexer.common.folders import app_folder
from indexer.common.lenient_json import LenientJson
from indexer.common.settings import Settings
from indexer.common.text import digest

_Scope = Literal["request", "session", "week"]  # How long a rejection is remembered.

_NOT_FOUND = (404, 405, HTML_PAGE_STATUS)
_BAD_REQUEST = (400, 415, 422, *_NOT_FOUND)
_UNSUPPORTED = r"(not|n.t|un) ?support|that support|requires|not (allowed|enabled)"
_CONTENT_IS_NOT_TEXT = r"content.{0,40}(must be|should be|expected).{0,12}string"


class _Rule(NamedTuple):
    option: str
    error_pattern: str
    scope: _Scope = "week"
    notice: str = ""  # For an option whose fallback costs the user something.
    statuses: tuple[int, ...] = _BAD_REQUEST


# An error rejects the option of the first rule that matches it, among the options that were sent.
_RULES = (
    _Rule("chat_api", r"v1/responses|responses (api|endpoint)"),
    _Rule("signed_reasoning", r"signature|thinking.? block|\brs_|decrypt|not be verified", "request"),
    _Rule("summary", r"summar|display"),
    _Rule("eager_input", r"eager"),
    _Rule("cache_key", r"cache.key"),
    _Rule("cache_control", rf"cache|{_CONTENT_IS_NOT_TEXT}"),
    _Rule("automatic_caching", r"cache", notice="refuses prompt caching, so a long conversation costs more"),
    _Rule(
        "images",
        rf"image|\bvision|multi.?modal|{_CONTENT_IS_NOT_TEXT}",
        "session",
        "cannot see an image, so it is only told that there is one",
    ),
    _Rule(
        "past_reasoning",
        r"reasoning_(content|details)|(messages|input)\S*reasoning",
        "session",
        "refuses its own earlier reasoning, so it goes on without that",
    ),
    _Rule("own_call_ids", r"(call|tool_use)\S{0,6}[._ ]id\b", "session"),
    _Rule(
        "user_after_result",
        r"role.{0,40}(after|alternate|order)|expected.{0,20}role|after.{0,20}\btool\b.{0,10}(role|message)",
    ),
    _Rule("stream_options", r"stream.options|include.usage"),
    _Rule("include", r"\binclude\b|encrypted"),
    *(_Rule(name, rf"\b{name}\b") for name in ("store", "strict", "phase")),
    _Rule("thinking", r"tools.*effort to .?none", notice="takes tools only with thinking switched off"),
    _Rule("adaptive_thinking", r"adaptive|thinking|effort|output_config"),
    _Rule("effort", r"effort|reasoning|think|template_kwargs", notice="does not take this --effort"),
    _Rule("summary", r"reasoning"),
    *(_Rule(name, name) for name in ("max_tokens", "max_completion_tokens", "max_output_tokens")),
    _Rule(
        "tools",
        rf"({_UNSUPPORTED})\w* (\w+ )?(tool|function)"
        rf"|(tools|(tool|function).(use|call\w*|choice))\W+(\w+ ){{0,3}}({_UNSUPPORTED})",
        "request",
        "has no tools, so it can only answer from retrieved code",
    ),
    *(_Rule(name, "", statuses=_NOT_FOUND) for name in ("messages_api", "responses_api")),
)
# These are all dropped if an error blames a field without naming it.
_COSMETIC_OPTIONS = ("stream_options", "include", "summary", "eager_input", "cache_key")
_MENTIONS_A_FIELD = re.compile(r"param|field|argument|propert|extra.input", re.I)

_OUTPUT_LIMIT_FIELD = r"max.(completion.|output.|new.)?tokens"
_NUMBER = re.compile(r"(?<![\w.,-])(?<!code: )(?<!status )\d{1,3}(?:,?\d{3})*(?![\w-])", re.I)
_MIN_OUTPUT_TOKENS = 256
_DEFAULT_OUTPUT_TOKENS = 32_000  # Not the model's maximum, for which some providers reserve credit.
_SECONDS_PER_WEEK = 7 * 24 * 3600


class _Rejection(NamedTuple):
    scope: _Scope = "session"
    reason: str = ""  # In the server's words.


@dataclass
class RequestOptions:
    """The options of one request, updated after each rejection. A key is `name` or `name=value`."""

    rejected: dict[str, _Rejection]
    max_output: int  # Tokens.
    sends_output_limit: bool = False  # Even on an API that does not require one.
    effort: str = ""
    window_left: int = 0  # Tokens. Some servers count the output limit against the window.
    wanted_keys: list[str] = field(default_factory=list)  # Of the last attempt.
    reported_keys: set[str] = field(default_factory=set)  # All of a client's requests share this set.

    @classmethod
    def initial(cls, endpoint: Endpoint, info: ModelInfo, settings: Settings) -> "RequestOptions":
        default_output = min(info.output_limit or _DEFAULT_OUTPUT_TOKENS, _DEFAULT_OUTPUT_TOKENS)
        return cls(
            rejected=dict.fromkeys([*EndpointFlags(endpoint).load(), *info.unsupported], _Rejection()),
            max_output=settings.max_output_tokens or default_output,
            sends_output_limit=endpoint.provider.needs_output_limit or settings.max_output_tokens > 0,
            effort=settings.effort,
        )

    def for_next_request(self, window_left: int) -> "RequestOptions":
        kept = {key: rejection for key, rejection in self.rejected.items() if rejection.scope != "request"}
        return replace(self, rejected=kept, window_left=max(window_left, _MIN_OUTPUT_TOKENS), wanted_keys=[])

    @property
    def output_limit(self) -> int:
        return min(self.max_output, self.window_left)

    @property
    def has_lost_tools(self) -> bool:
        """Whether the server rejected the tools. That excludes a model that is listed as having none."""
        return self.rejected.get("tools", _Rejection()).scope == "request"

    def try_option(self, name: str, value: str = "") -> bool:
        """Record that an option is wanted, and return whether it is allowed. Each value is rejected apart."""
        key = f"{name}={value}" if value else name
        self.wanted_keys.append(key)
        return not self.is_rejected(key)

    def is_rejected(self, key: str) -> bool:
        return key in self.rejected or _option_name(key) in self.rejected

    def choose_api(self, provider: Provider) -> str:
        """Some models take tools only through Responses, and some gateways have only Chat Completions."""
        if provider.api == "chat":
            needs_responses = not self.try_option("chat_api") and self.try_option("responses_api")
            return "responses" if needs_responses else "chat"
        needs_chat = provider.has_custom_url and not self.try_option(f"{provider.api}_api")
        return "chat" if needs_chat else provider.api

    def choose_effort(self) -> str:
        """Return the effort to send, or "" for the model's default. `none` falls back to `low`."""
        wanted = self.effort if self.try_option("thinking") else "none"
        candidates = ("none", "low") if wanted == "none" else (wanted,)
        return next((effort for effort in candidates if effort and self.try_option("effort", effort)), "")

    def choose_output_limit_field(self, *names: str) -> str:
        """Return the first of these fields that is allowed, or "" if no limit is to be sent."""
        return next(filter(self.try_option, names), "") if self.sends_output_limit else ""

    def take_notices(self, model: str) -> Iterator[str]:
        """Yield a notice for each rejected option that the user has not been told about."""
        keys = set(filter(self.is_rejected, self.wanted_keys)) - self.reported_keys
        self.reported_keys.update(keys)
        reasons = {_option_name(key): self.rejected.get(key, _Rejection()).reason for key in sorted(keys)}
        for rule in _RULES:
            if rule.notice and rule.option in reasons:
                reason = reasons[rule.option]
                yield f"{model} {rule.notice}." + (f" The server said: {reason}." if reason else "")

    def lower_output_limit(self, error: ErrorResponse) -> bool:
        """Adopt the output limit that an error states. Return whether the options changed."""
        if error.status not in (400, 402, 422) or not error.matches(_OUTPUT_LIMIT_FIELD):
            return False
        if error.matches("context|budget|unsupported param"):
            return False
        numbers = (int(number.replace(",", "")) for number in _NUMBER.findall(error.message))
        lower_limits = [number for number in numbers if _MIN_OUTPUT_TOKENS <= number < self.output_limit]
        has_changed = bool(lower_limits) or not self.sends_output_limit
        self.max_output = max(lower_limits, default=self.max_output)
        self.sends_output_limit = True
        return has_changed

    def reject_option(self, error: ErrorResponse, is_permanent: bool) -> bool:
        """Reject the option that an error is about. Return whether there was one."""
        status = error.status
        # Some servers answer a bad request with a server error. That counts only if a retry cannot help.
        if is_permanent and status in (500, 501, None) and error.matches(f"{_UNSUPPORTED}|invalid.request"):
            status = 400
        sent = [key for key in self.wanted_keys if not self.is_rejected(key)]
        rules = (rule for rule in _RULES if status in rule.statuses and error.matches(rule.error_pattern))
        scope: _Scope = "session"
        for rule in rules:
            if keys := _blamed_keys(rule.option, sent, error):
                scope = _rejection_scope(rule, error)
                break
        else:
            blames_a_field = status in _BAD_REQUEST and _MENTIONS_A_FIELD.search(error.message)
            keys = [key for key in sent if blames_a_field and key in _COSMETIC_OPTIONS]
        self.rejected |= dict.fromkeys(keys, _Rejection(scope, error.summary))
        return bool(keys)


def _option_name(key: str) -> str:
    return key.partition("=")[0]


def _blamed_keys(option: str, sent: list[str], error: ErrorResponse) -> list[str]:
    keys = [key for key in sent if _option_name(key) == option]
    if option == "signed_reasoning" and (position := re.search(r"messages\.(\d+)\.content", error.text)):
        # A signature covers all that precedes it, so only the earlier replies are still valid.
        first_stale_reply = int(position[1]) // 2
        return [key for key in keys if int(key.partition("=")[2]) >= first_stale_reply] or keys
    return keys


def _rejection_scope(rule: _Rule, error: ErrorResponse) -> _Scope:
    """Shorten the rule's scope if the error says little about later requests."""
    if rule.option in ("effort", "adaptive_thinking") and error.matches(r"(messages|input)[.\[]\d"):
        return "request"
    is_certain = error.status in _BAD_REQUEST and error.status != HTML_PAGE_STATUS
    return "session" if rule.scope == "week" and not is_certain else rule.scope


class EndpointFlags:
    """Flags about an endpoint, kept on disk. They expire after a week, since servers get upgraded."""

    def __init__(self, endpoint: Endpoint) -> None:
        name = digest(f"{endpoint.address} {endpoint.provider.api} {endpoint.model}".encode(errors="replace"))
        self._file = app_folder("cache") / "models" / f"{name}.json"

    def load(self) -> dict[str, int]:
        """Return each flag with the time at which it was set."""
        try:
            saved = LenientJson(json.loads(self._file.read_bytes()))
        except (OSError, ValueError):
            return {}
        times = {flag: saved[flag].count for flag in saved.fields}
        return {flag: set_at for flag, set_at in times.items() if time.time() - set_at < _SECONDS_PER_WEEK}

    def add(self, flags: Iterable[str]) -> None:
        known = self.load()
        if new := {flag: int(time.time()) for flag in flags if flag not in known}:
            with suppress(OSError):  # A lost flag costs only one rejected request.
                make_private_folder(self._file.parent)
                write_atomically(self._file, json.dumps(known | new).encode())
