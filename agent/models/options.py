"""What a request can do without. When a server refuses one of these, the request goes again without it."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from agent.models.refusals import Refusal


class Option(NamedTuple):
    named_by: str  # A pattern for the ways in which a refusal can point at it.
    is_field: bool = (
        True  # A field is refused for what it is, so that is remembered. Content may be a one-off.
    )
    loss: str = ""  # What the user must be told when it is left out.


_UNSUPPORTED = r"support|requires|not (allowed|enabled|available)"

# A refusal gives up the first of these that was sent and that it names.
OPTIONS = {
    "cache_control": Option(r"cache"),
    "images": Option(
        r"image|\bvision|multi.?modal|content.{0,40}(must be|should be|expected).{0,12}string",
        is_field=False,
        loss="cannot see images, so it is only told that they exist",
    ),
    "past_reasoning": Option(
        r"signature|thinking.? block|reasoning_(content|details)|(messages|input)\S*reasoning|\brs_|decrypt|verif",
        is_field=False,
    ),
    "user_after_result": Option(
        r"role.{0,40}(after|alternate|order)|expected.{0,20}role|after.{0,20}\btool\b.{0,10}(role|message)"
    ),
    "stream_options": Option(r"stream.options|include.usage"),
    "include": Option(r"\binclude\b|encrypted"),
    "store": Option(r"\bstore\b"),
    "strict": Option(r"\bstrict\b"),
    "phase": Option(r"\bphase\b"),
    "adaptive_thinking": Option(r"adaptive|thinking|effort|output_config"),
    "effort": Option(
        r"effort|reasoning|think|template_kwargs", loss="does not take this --effort, and uses its own"
    ),
    "max_tokens": Option(r"max_tokens"),
    "max_completion_tokens": Option(r"max_completion_tokens"),
    "max_output_tokens": Option(r"max_output_tokens"),
    "tools": Option(
        rf"({_UNSUPPORTED})\w* (\w+ )?(tool|function)"
        rf"|(tools|(tool|function).(use|call\w*|choice))\W+(\w+ ){{0,3}}({_UNSUPPORTED})",
        is_field=False,
        loss="has no tools, so it can only answer from retrieved code",
    ),
}
MESSAGES_API = "messages_api"  # A moved `anthropic` may be a gateway that only has Chat Completions.

_OUTPUT_LIMIT = r"max.(completion.|output.|new.)?tokens"
_SOME_FIELD = r"param|field|argument|propert|extra.input"
LEAST_OUTPUT = 256


@dataclass
class Options:
    """How one request is to be written, and what it has learnt from the server's refusals so far."""

    refused: dict[str, str]  # With the server's reason, if it gave one.
    most_output: int  # In tokens.
    sends_limit: bool = False  # Even where the API needs none.
    effort: str = ""
    room: int = 0  # Tokens that the window has left for the reply.
    wanted: list[str] = field(default_factory=list)  # What the last try asked to send.

    @property
    def output_limit(self) -> int:
        return min(self.most_output, self.room)

    def allow(self, name: str, value: str = "") -> bool:
        """Whether to send an option. With a value, a refusal holds for that value alone."""
        key = f"{name}={value}" if value else name
        if key not in self.wanted:
            self.wanted.append(key)
        return key not in self.refused

    def lower_limit(self, refusal: Refusal) -> bool:
        """Follow a refusal that tells the most that the model can write, or the account can pay for."""
        if not refusal.says(_OUTPUT_LIMIT) or refusal.says("context|budget"):
            return False
        numbers = map(int, re.findall(r"(?<![\w.-])\d{3,7}(?![\w-])", refusal.message))
        lower = [number for number in numbers if LEAST_OUTPUT <= number < self.output_limit]
        is_news = bool(lower) or not self.sends_limit
        self.most_output = max(lower, default=self.most_output)
        self.sends_limit = True
        return is_news

    def give_way(self, refusal: Refusal) -> bool:
        """Give up what the refusal points at. Returns whether there was any such thing."""
        if refusal.status in (401, 403, 408, 429):
            return False
        is_passing = refusal.status is None or refusal.status >= 500
        if refusal.status == 402 or (is_passing and not refusal.says(f"{_UNSUPPORTED}|invalid.request")):
            return False
        culprits = self._culprits(refusal)
        self.refused |= dict.fromkeys(culprits, refusal.summary)
        return bool(culprits)

    def _culprits(self, refusal: Refusal) -> list[str]:
        sent = [key for key in self.wanted if key not in self.refused]
        known = [key for name in OPTIONS for key in sent if option_of(key) is OPTIONS[name]]
        if named := [key for key in known if refusal.says(option_of(key).named_by)]:
            return named[:1]
        if refusal.status in (404, 405):
            return [MESSAGES_API] if MESSAGES_API in sent and not refusal.says(r"\bmodel\b") else []
        if re.search(
            _SOME_FIELD, refusal.message, re.I
        ):  # It does not say which. `store` stays, as it keeps code off the server.
            return [key for key in known if option_of(key).is_field and key != "store"]
        return []


def option_of(key: str) -> Option:
    return OPTIONS.get(key.partition("=")[0]) or Option("")
