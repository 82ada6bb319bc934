"""One simple shell command: its program and options, and the commands that it runs in turn."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

SHELLS = {"sh", "bash", "zsh", "dash", "ash", "ksh", "fish"}
INTERPRETERS = SHELLS | {"python", "node", "deno", "bun", "ruby", "perl", "php", "source", ".", "eval"}
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")

_HOME_VARIABLE = re.compile(r"^\$(HOME\b|\{HOME\})")
_PYTHON = re.compile(r"python[\d.]*")
# Homebrew installs the GNU tools with a `g` prefix.
_PROGRAM_ALIASES = {"$SHELL": "sh", "${SHELL}": "sh"} | {
    f"g{name}": name for name in ("rm", "find", "xargs", "timeout")
}
_MIN_ABBREVIATION_LENGTH = len("--re")  # git and the GNU tools accept a prefix of a long option.
_SHELL_VALUE_OPTIONS = "-o +o -O +O --rcfile --init-file"
_XARGS_PROGRAMS = {"xargs", "parallel"}
_EXEC_OPTIONS = {"find": {"-exec", "-execdir", "-ok", "-okdir"}, "fd": {"-x", "--exec", "-X", "--exec-batch"}}
# Each program that runs another command, with its options that take the next word as their value.
_WRAPPERS = {
    **dict.fromkeys(("builtin", "busybox", "command", "nohup", "setsid", "git submodule foreach"), ""),
    **dict.fromkeys(("bundle exec", "pipenv run", "pnpm exec", "poetry run", "python -m"), ""),
    **dict.fromkeys(("bunx", "npx", "yarn dlx"), "-p --package"),
    "caffeinate": "-t -w",
    "conda run": "-n --name -p --prefix --cwd",
    "env": "-u --unset -C --chdir",
    "exec": "-a",
    "flock": "-w --timeout -E",
    "ionice": "-c --class -n --classdata",
    "nice": "-n --adjustment",
    "npm exec": "-p --package -w --workspace",
    "parallel": "-j --jobs -n -N -I",
    "pipx run": "--spec --python",
    "pnpm dlx": "--package",
    "stdbuf": "-i -o -e",
    "time": "-f --format -o --output",
    "timeout": "-s --signal -k --kill-after",
    "uv run": "-p --python --with --extra --group --package --project --directory --env-file",
    "uvx": "-p --python --with --from",
    "watch": "-n --interval",
    "xargs": "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s",
}
_WRAPPERS_WITH_OPERAND = {"flock", "timeout"}  # One of their own comes before the command.


@dataclass(frozen=True)
class ShellCommand:
    words: tuple[str, ...]  # Unquoted. Expansions are left as written.
    folder: Path = Path()  # Its working directory.
    upstream: tuple["ShellCommand", ...] = ()  # The commands whose output it gets, by pipe or substitution.
    heredoc: str = ""  # Its here-document or here-string.
    input_files: tuple[str, ...] = ()  # From `<`.
    output_files: tuple[str, ...] = ()  # From `>` and similar.
    has_dynamic_arguments: bool = False  # `xargs`, `find` or a loop supplies some of its arguments.

    @property
    def program(self) -> str:
        name = os.path.basename(self.words[0])
        return "python" if _PYTHON.fullmatch(name) else _PROGRAM_ALIASES.get(name, name)

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.words[1:]

    @property
    def operands(self) -> list[str]:
        """The arguments that are not options. This includes an option's value if that is a separate word."""
        before = self._before_double_dash
        after = self.arguments[len(before) + 1 :]
        return [*(word for word in before if not word.startswith("-")), *after]

    @property
    def _before_double_dash(self) -> list[str]:
        return list(takewhile(lambda word: word != "--", self.arguments))

    def has_option(self, *options: str) -> bool:
        """Return whether any of the options is given: alone, combined, abbreviated or with a value."""
        return any(_matches_option(word, option) for word in self._before_double_dash for option in options)

    def path(self, word: str) -> Path:
        """Interpret a word as a path, without resolving symlinks."""
        return self.folder / os.path.expanduser(_HOME_VARIABLE.sub("~", word))

    def wrapped_command(self) -> "ShellCommand | None":
        """Return the command that this wrapper runs, which may have no words. None if it is not a wrapper."""
        name = (self.program, *self.arguments[:2])
        while name and " ".join(name) not in _WRAPPERS:
            name = name[:-1]
        if not name or self.words[:2] in (("command", "-v"), ("command", "-V")):
            return None
        words = skip_options(self.words[len(name) :], _WRAPPERS[" ".join(name)])
        if self.program in _WRAPPERS_WITH_OPERAND:
            words = words[1:]
        while words and ASSIGNMENT.match(words[0]):
            words = words[1:]
        is_dynamic = self.has_dynamic_arguments or self.program in _XARGS_PROGRAMS
        return replace(self, words=words, has_dynamic_arguments=is_dynamic)

    def find_exec_commands(self) -> Iterator["ShellCommand"]:
        """Yield the commands that `find -exec` or `fd --exec` runs."""
        remaining = iter(self.arguments)
        for word in remaining:
            if word in _EXEC_OPTIONS.get(self.program, ()):
                words = tuple(takewhile(lambda word: word not in (";", "+"), remaining))
                yield replace(self, words=words, has_dynamic_arguments=True)

    def inline_scripts(self) -> list[str]:
        """Return the strings that this command runs as shell code, such as the argument of `sh -c`."""
        if self.program == "eval":
            return [" ".join(self.arguments)]
        if self.program == "trap":
            return self.operands[:1]
        if self.program in SHELLS and self.has_option("-c"):
            return list(skip_options(self.arguments, _SHELL_VALUE_OPTIONS)[:1])
        if self.program in SHELLS and self.reads_code_from_stdin():
            echoed = [" ".join(command.operands) for command in self.upstream if command.program == "echo"]
            return [self.heredoc, *(command.heredoc for command in self.upstream), *echoed]
        if inner := self.wrapped_command():  # As in `watch 'make test'` and `flock a.lock -c 'make test'`.
            return [word for word in skip_options(inner.words, "")[:1] if " " in word]
        return []

    def reads_code_from_stdin(self) -> bool:
        """Return whether this command, which must be an interpreter, takes its code from standard input."""
        if self.program in SHELLS and self.has_option("-s"):
            return True
        script = skip_options(self.arguments, _SHELL_VALUE_OPTIONS)[:1]
        return script in ((), ("-",), ("/dev/stdin",))


def skip_options(words: tuple[str, ...], value_options: str) -> tuple[str, ...]:
    """Return the words from the first operand on. Each of `value_options` also consumes the next word."""
    while words and words[0].startswith(("-", "+")) and words[0] != "-":
        option, *rest = words
        if option == "--":
            return tuple(rest)
        is_combined = re.fullmatch(r"-[a-z0]{1,3}[a-zA-Z]", option)  # As in `-euo pipefail` and `-0n 1`.
        last = f"-{option[-1]}" if is_combined else option
        words = tuple(rest[1:] if last in value_options.split() else rest)
    return words


def _matches_option(word: str, option: str) -> bool:
    if option.startswith("--"):
        name, _, _ = word.partition("=")
        return len(name) >= _MIN_ABBREVIATION_LENGTH and option.startswith(name)
    letters = re.match(r"-([a-zA-Z0-9]+)", word)
    return letters is not None and option[1] in letters[1]
