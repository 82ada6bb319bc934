"""Output with no styling, and no import that takes time."""

import json
import re
import sys

# Every control character but tab and line feed, and the marks that reverse the direction of text.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CONTROL_PICTURES = 0x2400  # Unicode's block of signs for the characters below a space.


def inert(text: str) -> str:
    """Text that cannot act on a terminal: its control characters are shown instead."""
    return _CONTROL.sub(_picture, text)


def say(text: str = "") -> None:
    print(inert(text))


def warn(text: str) -> None:
    print(inert(text), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def _picture(control: re.Match[str]) -> str:
    character = control.group()
    return chr(_CONTROL_PICTURES + ord(character)) if character < " " else "\N{REPLACEMENT CHARACTER}"
