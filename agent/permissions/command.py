"""One simple command of a command line, with what the rest of the line gives it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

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
class ShellCommand:
    words: tuple[str, ...]  # Unquoted. An expansion stays as it is written.
    folder: Path = Path()
    sources: tuple["ShellCommand", ...] = ()  # Those whose output it gets, by a pipe or a substitution.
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


class _Wrapper(NamedTuple):
    valued: str = ""  # Its options that take the next word as their value.
    operands: int = 0  # How many of its own come before the command.


_WRAPPERS = {
    "builtin": _Wrapper(),
    "bundle exec": _Wrapper(),
    "bunx": _Wrapper("-p --package"),
    "busybox": _Wrapper(),
    "caffeinate": _Wrapper("-t -w"),
    "command": _Wrapper(),
    "conda run": _Wrapper("-n --name -p --prefix --cwd"),
    "env": _Wrapper("-u --unset -C --chdir"),
    "exec": _Wrapper("-a"),
    "flock": _Wrapper("-w --timeout -E", operands=1),
    "git submodule foreach": _Wrapper(),
    "ionice": _Wrapper("-c --class -n --classdata"),
    "nice": _Wrapper("-n --adjustment"),
    "nohup": _Wrapper(),
    "npm exec": _Wrapper("-p --package -w --workspace"),
    "npx": _Wrapper("-p --package"),
    "parallel": _Wrapper("-j --jobs -n -N -I"),
    "pipenv run": _Wrapper(),
    "pipx run": _Wrapper("--spec --python"),
    "pnpm dlx": _Wrapper("--package"),
    "pnpm exec": _Wrapper(),
    "poetry run": _Wrapper(),
    "python -m": _Wrapper(),
    "setsid": _Wrapper(),
    "stdbuf": _Wrapper("-i -o -e"),
    "time": _Wrapper("-f --format -o --output"),
    "timeout": _Wrapper("-s --signal -k --kill-after", operands=1),
    "uv run": _Wrapper("-p --python --with --extra --group --package --project --directory --env-file"),
    "uvx": _Wrapper("-p --python --with --from"),
    "watch": _Wrapper("-n --interval"),
    "xargs": _Wrapper("-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s"),
    "yarn dlx": _Wrapper("-p --package"),
}
_FEEDERS = {"xargs", "parallel"}
_FINDERS = {"find": {"-exec", "-execdir", "-ok", "-okdir"}, "fd": {"-x", "--exec", "-X", "--exec-batch"}}
_SHELL_OPTIONS = "-o +o -O +O --rcfile --init-file"
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


def wrapped(command: ShellCommand) -> ShellCommand | None:
    """The command that a wrapper's last words are. It has no words if the wrapper is given none."""
    name = (command.program, *command.arguments[:2])
    while name and " ".join(name) not in _WRAPPERS:
        name = name[:-1]
    wrapper = _WRAPPERS.get(" ".join(name))
    if wrapper is None or command.words[:2] in (("command", "-v"), ("command", "-V")):
        return None
    words = without_options(command.words[len(name) :], wrapper.valued)[wrapper.operands :]
    while words and ASSIGNMENT.match(words[0]):
        words = words[1:]
    return replace(command, words=words, is_fed=command.is_fed or command.program in _FEEDERS)


def run_on_found_files(command: ShellCommand) -> Iterator[ShellCommand]:
    """The commands of `find -exec` and its like."""
    rest = iter(command.arguments)
    for word in rest:
        if word in _FINDERS.get(command.program, ()):
            words = tuple(takewhile(lambda word: word not in (";", "+"), rest))
            yield replace(command, words=words, is_fed=True)


def scripts(command: ShellCommand) -> list[str]:
    """The texts that a command runs as shell code."""
    if command.program == "eval":
        return [" ".join(command.arguments)]
    if command.program == "trap":
        return command.operands[:1]
    if command.program in SHELLS and command.has("-c"):
        return list(without_options(command.arguments, _SHELL_OPTIONS)[:1])
    if command.program in SHELLS and runs_its_input(command):
        echoed = [" ".join(source.operands) for source in command.sources if source.program == "echo"]
        return [command.document, *(source.document for source in command.sources), *echoed]
    if inner := wrapped(command):  # As in `watch 'make test'` and `flock a.lock -c 'make test'`.
        return [word for word in without_options(inner.words, "")[:1] if " " in word]
    return []


def runs_its_input(interpreter: ShellCommand) -> bool:
    """Whether an interpreter takes its code from standard input."""
    if interpreter.program in SHELLS and interpreter.has("-s"):
        return True
    script = without_options(interpreter.arguments, _SHELL_OPTIONS)[:1]
    return script in ((), ("-",), ("/dev/stdin",))


def without_options(words: tuple[str, ...], valued: str) -> tuple[str, ...]:
    """The words from the first operand on. `valued` are the options that take the next word."""
    while words and words[0].startswith(("-", "+")) and words[0] != "-":
        option, *rest = words
        if option == "--":
            return tuple(rest)
        is_joined = re.fullmatch(r"-[a-z0]{1,3}[a-zA-Z]", option)  # As in `-euo pipefail` and `-0n 1`.
        last = f"-{option[-1]}" if is_joined else option
        words = tuple(rest[1:] if last in valued.split() else rest)
    return words
