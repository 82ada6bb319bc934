"""One simple command of a command line, with what the rest of the line gives it."""

import os
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

SHELLS = {"sh", "bash", "zsh", "dash", "ash", "ksh", "fish"}
INTERPRETERS = SHELLS | {"python", "node", "deno", "bun", "ruby", "perl", "php", "source", ".", "eval"}

_HOME = re.compile(r"^\$(HOME\b|\{HOME\})")
_PYTHON = re.compile(r"python[\d.]*")
# Homebrew gives the GNU tools a `g`.
_OTHER_NAMES = {"$SHELL": "sh", "${SHELL}": "sh"} | {
    f"g{name}": name for name in ("rm", "find", "xargs", "timeout")
}
_SHORTEST_ABBREVIATION = len("--re")  # git and the GNU tools take the start of a long option for the whole.


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]  # Unquoted. An expansion stays as it is written.
    folder: Path = Path()
    sources: tuple["Command", ...] = ()  # Those whose output it gets, by a pipe or a substitution.
    document: str = ""  # Its here-document or here-string.
    inputs: tuple[str, ...] = ()  # The files that its input is redirected from.
    outputs: tuple[str, ...] = ()  # The files that its output is redirected to.
    is_fed: bool = False  # `xargs`, `find` or a loop supplies some of its arguments.

    @property
    def program(self) -> str:
        name = os.path.basename(self.words[0])
        return "python" if _PYTHON.fullmatch(name) else _OTHER_NAMES.get(name, name)

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.words[1:]

    @property
    def operands(self) -> list[str]:
        """The arguments that are no options. The separate value of an option is among them."""
        before = self._before_double_dash
        after = self.arguments[len(before) + 1 :]
        return [*(word for word in before if not word.startswith("-")), *after]

    def has(self, *options: str) -> bool:
        """Whether one of the options is given: alone, joined with others, abbreviated or with a value."""
        return any(_spells(word, option) for word in self._before_double_dash for option in options)

    def path(self, word: str) -> Path:
        """The place that a word names, if it is a path. Links are not followed."""
        return self.folder / os.path.expanduser(_HOME.sub("~", word))

    @property
    def _before_double_dash(self) -> list[str]:
        return list(takewhile(lambda word: word != "--", self.arguments))


def has_substitution(word: str) -> bool:
    return any(opening in word for opening in ("$(", "`", "<("))


def _spells(word: str, option: str) -> bool:
    if option.startswith("--"):
        name, _, _ = word.partition("=")
        return len(name) >= _SHORTEST_ABBREVIATION and option.startswith(name)
    letters = re.match(r"-([a-zA-Z0-9]+)", word)
    return letters is not None and option[1] in letters[1]
