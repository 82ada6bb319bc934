"""Unstyled output, with no slow imports."""

import json
import re
import sys

# Every control character except tab and line feed, and the marks that reverse the direction of text.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CONTROL_PICTURES = 0x2400  # Unicode's block of visible symbols for the characters below a space.


def escape_controls(text: str) -> str:
    """Replace control characters with visible symbols, so that the text cannot act on a terminal."""
    return _CONTROL.sub(_control_picture, text)


def one_line(text: str) -> str:
    """Collapse all whitespace to single spaces, and escape control characters."""
    return escape_controls(" ".join(text.split()))


def say(text: str = "") -> None:
    """Print a result on standard output."""
    print(escape_controls(text))


def warn(text: str) -> None:
    """Print a notice or an error on standard error."""
    print(escape_controls(text), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def _control_picture(control: re.Match[str]) -> str:
    character = control.group()
    return chr(_CONTROL_PICTURES + ord(character)) if character < " " else "\N{REPLACEMENT CHARACTER}"


def is_yes(answer: str) -> bool:
    return answer.strip().lower() in ("y", "yes")
