"""Tells a command line's options from its operands, and spells both so that typer cannot mistake them.

typer takes every word that opens with a dash for an option, and gives an option the next word whatever
it is. mc follows argparse's rules, which suit free text better: `-1` and `"-x is unknown"` are operands,
`-k=1` is `-k 1`, `--delete A B` takes both, and `--check --read-only` lacks a value.
"""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain

_NEGATIVE_NUMBER = re.compile(r"-\d*\.?\d+$")


class Takes(Enum):
    NOTHING = auto()
    ONE = auto()
    SEVERAL = auto()


@dataclass
class Line:
    """A command line, sorted."""

    options: list[list[str]] = field(default_factory=list)  # Each one's name, and its value if it has one.
    lists: dict[str, list[str]] = field(default_factory=dict)  # The options that take several values.
    lacking_value: list[str] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)

    def spelled_out(self) -> list[str]:
        repeated = [f"{name}={value}" for name, values in self.lists.items() for value in values]
        return [*chain.from_iterable(self.options), *repeated, "--", *self.operands]


def read_line(arguments: list[str], known: Mapping[str, Takes], options_first: bool = False) -> Line:
    """Sort a line into options and operands. With `options_first`, the first operand ends the options."""
    line = Line()
    words = deque(arguments)
    while words:
        word = words.popleft()
        if word == "--":
            break
        if _is_option(word, known):
            _read_option(word, words, known, line)
            continue
        line.operands.append(word)
        if options_first:
            break
    line.operands.extend(words)
    return line


def _is_option(word: str, known: Mapping[str, Takes]) -> bool:
    if word.partition("=")[0] in known or word[:2] in known:
        return True
    is_text = word == "-" or " " in word or _NEGATIVE_NUMBER.match(word)
    return word.startswith("-") and not is_text


def _read_option(word: str, words: deque[str], known: Mapping[str, Takes], line: Line) -> None:
    """Adds an option to `line`, with the values that are attached to it or come next in `words`."""
    name, equals, attached = word.partition("=")
    if equals and known.get(name, Takes.NOTHING) is not Takes.NOTHING:
        word = name
        values = [attached]
    elif _awaits_value(word, known):
        values = _take_values(words, known, several=known.get(word) is Takes.SEVERAL)
    else:
        line.options.append([word])  # A flag, a whole option such as `-k1`, or one that typer will refuse.
        return

    if not values:
        line.lacking_value.append(word)
    elif known.get(word) is Takes.SEVERAL:
        line.lists[word] = values
    else:
        line.options.append([word, *values])


def _awaits_value(word: str, known: Mapping[str, Takes]) -> bool:
    """True of `--model`, `-m` and `-ym`, but not of `-y` or `-mNAME`."""
    names = [word] if word.startswith("--") else [f"-{letter}" for letter in word[1:]]
    with_values = [name for name in names if known.get(name, Takes.NOTHING) is not Takes.NOTHING]
    return with_values == names[-1:]


def _take_values(words: deque[str], known: Mapping[str, Takes], several: bool) -> list[str]:
    values = []
    while words and not _is_option(words[0], known):
        values.append(words.popleft())
        if not several:
            break
    return values
