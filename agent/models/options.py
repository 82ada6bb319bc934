"""What a request can do without. When a server refuses one of these, the request goes again without it."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Option(NamedTuple):
    named_by: str  # A pattern for the ways in which a refusal can point at it.
    is_field: bool = (
        True  # A field is refused for what it is, so that is remembered. Content may be a one-off.
    )
    loss: str = ""  # What the user must be told when it is left out.


UNSUPPORTED = r"(not|n.t|un) ?support|that support|requires|not (allowed|enabled)"

# A refusal gives up the first of these that was sent and that it names.
OPTIONS = {
    "cache_control": Option(r"cache", loss="refuses prompt caching, so a long conversation costs more"),
    "images": Option(
        r"image|\bvision|multi.?modal|content.{0,40}(must be|should be|expected).{0,12}string",
        is_field=False,
        loss="cannot see an image, so it is only told that there is one",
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
        rf"({UNSUPPORTED})\w* (\w+ )?(tool|function)"
        rf"|(tools|(tool|function).(use|call\w*|choice))\W+(\w+ ){{0,3}}({UNSUPPORTED})",
        is_field=False,
        loss="has no tools, so it can only answer from retrieved code",
    ),
}
MESSAGES_API = "messages_api"  # A moved `anthropic` may be a gateway that only has Chat Completions.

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
    lasting: list[str] = field(
        default_factory=list
    )  # What is to be remembered as refused, if the request passes.

    @property
    def output_limit(self) -> int:
        return min(self.most_output, self.room)

    def allow(self, name: str, value: str = "") -> bool:
        """Whether to send an option. With a value, a refusal holds for that value alone."""
        key = f"{name}={value}" if value else name
        if key not in self.wanted:
            self.wanted.append(key)
        return not self.is_refused(key)

    def is_refused(self, key: str) -> bool:
        return key in self.refused or name_of(key) in self.refused


def name_of(key: str) -> str:
    return key.partition("=")[0]
