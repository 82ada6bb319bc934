"""The optional parts of a request. When a server rejects one, the request is sent again without it.

An adapter calls `RequestOptions.should_send` before it adds an optional part. After an error,
`drop_rejected_option` finds the part that the server means. After a success, `OptionNegotiator` records
what was dropped, so that later requests omit it from the start.
"""

import json
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from msgspec import structs

from agent.conversation.messages import (
    ImagePart,
    Message,
    ModelMessage,
    NoticePart,
    ReasoningPart,
    TextPart,
    ToolMessage,
    UserMessage,
    images_in,
)
from agent.models.catalog import ModelInfo
from agent.models.errors import HTML_PAGE_STATUS, ErrorResponse
from agent.models.providers import Endpoint
from agent.models.types import ModelRequest
from indexer.common.filesystem import make_private_folder, write_atomically
from indexer.common.folders import app_folder
from indexer.common.lenient_json import LenientJson
from indexer.common.settings import Settings
from indexer.common.text import digest


class _OptionRule(NamedTuple):
    error_pattern: str  # Matches an error that is about this option.
    is_field: bool = True  # A rejected field is cached. Rejected content is not, as other content may work.
    notice: str = ""  # Shown to the user when the option is dropped.


_UNSUPPORTED = r"(not|n.t|un) ?support|that support|requires|not (allowed|enabled)"

# An error drops the first of these that was sent and whose pattern matches.
_OPTION_RULES = {
    "cache_control": _OptionRule(
        r"cache", notice="refuses prompt caching, so a long conversation costs more"
    ),
    "images": _OptionRule(
        r"image|\bvision|multi.?modal|content.{0,40}(must be|should be|expected).{0,12}string",
        is_field=False,
        notice="cannot see an image, so it is only told that there is one",
    ),
    "past_reasoning": _OptionRule(
        r"signature|thinking.? block|reasoning_(content|details)|(messages|input)\S*reasoning|\brs_|decrypt|verif",
        is_field=False,
    ),
    "user_after_result": _OptionRule(
        r"role.{0,40}(after|alternate|order)|expected.{0,20}role|after.{0,20}\btool\b.{0,10}(role|message)"
    ),
    "stream_options": _OptionRule(r"stream.options|include.usage"),
    "include": _OptionRule(r"\binclude\b|encrypted"),
    "store": _OptionRule(r"\bstore\b"),
    "strict": _OptionRule(r"\bstrict\b"),
    "phase": _OptionRule(r"\bphase\b"),
    "adaptive_thinking": _OptionRule(r"adaptive|thinking|effort|output_config"),
    "effort": _OptionRule(
        r"effort|reasoning|think|template_kwargs", notice="does not take this --effort, and uses its own"
    ),
    "max_tokens": _OptionRule(r"max_tokens"),
    "max_completion_tokens": _OptionRule(r"max_completion_tokens"),
    "max_output_tokens": _OptionRule(r"max_output_tokens"),
    "tools": _OptionRule(
        rf"({_UNSUPPORTED})\w* (\w+ )?(tool|function)"
        rf"|(tools|(tool|function).(use|call\w*|choice))\W+(\w+ ){{0,3}}({_UNSUPPORTED})",
        is_field=False,
        notice="has no tools, so it can only answer from retrieved code",
    ),
}
# The API is an option too: a custom URL for `anthropic` may be a gateway with only Chat Completions.
MESSAGES_API = "messages_api"

_MIN_OUTPUT_TOKENS = 256
_DEFAULT_OUTPUT_TOKENS = 32_000  # Not the model's maximum, for which some providers reserve credit.
_CACHE_SECONDS = 7 * 24 * 3600


@dataclass
class RequestOptions:
    """The options of one request, updated after each rejection. A key is `name` or `name=value`."""

    rejected: dict[str, str]  # Each key, with the server's reason if it gave one.
    max_output: int  # Tokens.
    sends_output_limit: bool = False  # Even on an API that does not require one.
    effort: str = ""
    free_tokens: int = 0  # What the window has left for the reply.
    requested: list[str] = field(default_factory=list)  # The keys that the last attempt wanted to send.
    to_cache: list[str] = field(default_factory=list)  # Rejected keys to cache if the request succeeds.

    @property
    def output_limit(self) -> int:
        return min(self.max_output, self.free_tokens)

    def should_send(self, name: str, value: str = "") -> bool:
        """Record that an option is wanted, and return whether it is allowed.

        With a `value`, a rejection applies only to that value.
        """
        key = f"{name}={value}" if value else name
        if key not in self.requested:
            self.requested.append(key)
        return not self.is_rejected(key)

    def is_rejected(self, key: str) -> bool:
        return key in self.rejected or _option_name(key) in self.rejected


def _option_name(key: str) -> str:
    return key.partition("=")[0]


class EndpointCache:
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
        return {flag: set_at for flag, set_at in times.items() if time.time() - set_at < _CACHE_SECONDS}

    def add(self, flags: Iterable[str]) -> None:
        known = self.load()
        if new := {flag: int(time.time()) for flag in flags if flag not in known}:
            with suppress(OSError):  # A lost flag costs only one rejected request.
                make_private_folder(self._file.parent)
                write_atomically(self._file, json.dumps(known | new).encode())


class OptionNegotiator:
    """Carries what an endpoint accepts from one request to the next."""

    def __init__(self, endpoint: Endpoint, info: ModelInfo, settings: Settings) -> None:
        self._label = endpoint.label
        self._window = info.window
        self._cache = EndpointCache(endpoint)
        self._reported_keys: set[str] = set()
        default_output = min(info.output_limit or _DEFAULT_OUTPUT_TOKENS, _DEFAULT_OUTPUT_TOKENS)
        self._accepted = RequestOptions(
            rejected=dict.fromkeys([*self._cache.load(), *info.unsupported], ""),
            max_output=settings.max_output_tokens or default_output,
            sends_output_limit=endpoint.provider.needs_output_limit or settings.max_output_tokens > 0,
            effort=settings.effort,
        )

    def initial_options(self, request_tokens: int) -> RequestOptions:
        return replace(
            self._accepted,
            rejected=dict(self._accepted.rejected),
            # Some servers count the output limit against the window.
            free_tokens=max(self._window - request_tokens, _MIN_OUTPUT_TOKENS),
            requested=[],
            to_cache=[],
        )

    def record_success(self, options: RequestOptions) -> None:
        """Keep these options. Only a success proves that the dropped ones caused the errors."""
        self._cache.add(options.to_cache)
        self._accepted = options

    def take_notices(self, options: RequestOptions) -> Iterator[str]:
        """Yield a notice for each dropped option that the user has not been told about."""
        keys = [
            key for key in options.requested if options.is_rejected(key) and key not in self._reported_keys
        ]
        self._reported_keys.update(keys)
        reasons = {_option_name(key): options.rejected.get(key, "") for key in keys}
        for name, reason in reasons.items():
            if name in _OPTION_RULES and (notice := _OPTION_RULES[name].notice):
                yield f"{self._label} {notice}." + (f" The server said: {reason}." if reason else "")


_BAD_REQUEST_STATUSES = (400, 404, 405, 415, 422)
_OUTPUT_LIMIT_FIELD = r"max.(completion.|output.|new.)?tokens"
_NUMBER = re.compile(r"(?<![\w.,-])(?<!code: )(?<!status )\d{1,3}(?:,?\d{3})*(?![\w-])", re.I)
_MENTIONS_A_FIELD = re.compile(r"param|field|argument|propert|extra.input", re.I)
_MENTIONS_A_MESSAGE = r"(messages|input)[.\[]\d"
_SAFE_TO_DROP = ("stream_options", "include")  # Dropped if an error blames a field without naming it.


def lower_output_limit(options: RequestOptions, error: ErrorResponse) -> bool:
    """Adopt the output limit that an error states. Return whether the options changed."""
    if error.status not in (400, 402, 422) or not error.matches(_OUTPUT_LIMIT_FIELD):
        return False
    if error.matches("context|budget|unsupported param"):
        return False
    numbers = (int(number.replace(",", "")) for number in _NUMBER.findall(error.message))
    lower_limits = [number for number in numbers if _MIN_OUTPUT_TOKENS <= number < options.output_limit]
    has_changed = bool(lower_limits) or not options.sends_output_limit
    options.max_output = max(lower_limits, default=options.max_output)
    options.sends_output_limit = True
    return has_changed


def drop_rejected_option(options: RequestOptions, error: ErrorResponse, is_permanent: bool) -> bool:
    """Drop the option that an error is about. Return whether there was one."""
    # Some servers answer a bad request with a server error. That counts only if a retry cannot help.
    has_wrong_status = (
        is_permanent and error.status in (500, 501, None) and error.matches(f"{_UNSUPPORTED}|invalid.request")
    )
    if not (error.status in (*_BAD_REQUEST_STATUSES, HTML_PAGE_STATUS) or has_wrong_status):
        return False
    sent = [key for key in options.requested if not options.is_rejected(key)]
    blamed_names = (
        name
        for name, rule in _OPTION_RULES.items()
        if name in map(_option_name, sent) and error.matches(rule.error_pattern)
    )
    if name := next(blamed_names, ""):
        dropped = [key for key in sent if _option_name(key) == name]
        is_about_history = name in ("effort", "adaptive_thinking") and error.matches(_MENTIONS_A_MESSAGE)
        should_cache = _OPTION_RULES[name].is_field and not (has_wrong_status or is_about_history)
    elif error.status in (404, 405, HTML_PAGE_STATUS):
        dropped = [key for key in sent if key == MESSAGES_API]
        should_cache = error.status != HTML_PAGE_STATUS
    else:
        dropped = [key for key in sent if key in _SAFE_TO_DROP and _MENTIONS_A_FIELD.search(error.message)]
        should_cache = False
    options.rejected |= dict.fromkeys(dropped, error.summary)
    if should_cache:
        options.to_cache += dropped
    return bool(dropped)


_NO_TOOLS = "You have no tools. Answer from the code that you are shown, and say what you would need to see."
_NO_VISION = "You cannot see this image. Say so if it matters."


def strip_rejected_content(request: ModelRequest, options: RequestOptions) -> ModelRequest:
    """Return a copy of the request without the images, reasoning or tools that the server rejects."""
    messages = request.messages
    # Images are rejected one by one, so that a corrupt image does not block later ones.
    if rejected := {image.id for image in images_in(messages) if not options.should_send("images", image.id)}:
        messages = [_without_images(message, rejected) for message in messages]
    has_reasoning = any(isinstance(message, ModelMessage) and message.reasoning for message in messages)
    if has_reasoning and not options.should_send("past_reasoning"):
        messages = [_without_reasoning(message) for message in messages]
    if request.tools and not options.should_send("tools"):
        messages = [_without_tool_calls(message) for message in messages]
        request = request._replace(system=f"{request.system}\n\n{_NO_TOOLS}", tools=[])
    return request._replace(messages=messages)


def _without_images(message: Message, image_ids: set[str]) -> Message:
    if isinstance(message, ModelMessage):
        return message
    parts = [
        NoticePart(f"{part.text} {_NO_VISION}", "")
        if isinstance(part, ImagePart) and part.id in image_ids
        else part
        for part in message.parts
    ]
    return structs.replace(message, parts=parts)


def _without_reasoning(message: Message) -> Message:
    if not isinstance(message, ModelMessage):
        return message
    parts = [part for part in message.parts if not isinstance(part, ReasoningPart)]
    return structs.replace(message, parts=parts)


def _without_tool_calls(message: Message) -> Message:
    """Turn an earlier model's tool calls into text, and their results into user messages."""
    if isinstance(message, ToolMessage):
        return UserMessage(message.parts)
    if isinstance(message, ModelMessage) and message.calls:
        names = ", ".join(call.name for call in message.calls)
        return ModelMessage([TextPart(message.content.strip() or f"I used {names}.")], message.model)
    return message
