"""Reads a shell command line as the simple commands that it would run."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

_OPERATORS = "();<>|&\n`"
_WRAPPERS = {
    "env",
    "command",
    "exec",
    "nohup",
    "nice",
    "time",
    "timeout",
    "xargs",
    "stdbuf",
    "setsid",
    "npx",
    "uv",
    "poetry",
    "watch",
}
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{"}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "eval"}
_GIT_OPTIONS_WITH_VALUE = {"-C", "-c", "--git-dir", "--work-tree"}
_MOST_WRAPPER_WORDS = 8  # Between a wrapper and the program that it runs.


def simple_commands(command: str) -> Iterator[list[str]]:
    """Each simple command as its program's name and its words, also inside wrappers and substitutions."""
    words: list[str] = []
    for word in [*_split(command), ";"]:
        is_separator = not word.strip(_OPERATORS) and not set(word) <= set("<>")
        if is_separator:
            yield from _unwrap(words)
            words = []
            continue
        words.append(word)
        if substituted := re.search(r"(?:\$\(|`)(.+)", word, re.S):  # Inside double quotes.
            yield from simple_commands(substituted[1])


def matches_prefix(command: str, prefixes: Sequence[str]) -> bool:
    """Whether a command opens with one of the prefixes, and chains, substitutes and redirects nothing."""
    unquoted = re.sub(r"""'[^']*'|"[^"$`\\]*"|\s2>&1$""", "", command.strip())
    if re.search(r"""[();<>|&\n`$\\'"]""", unquoted):
        return False
    words = _split(command.strip())
    return any(prefix and words[: len(prefix)] == prefix for prefix in map(_split, prefixes))


def _split(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        return list(lexer)
    except ValueError:  # An odd quote, perhaps in a comment. The shell may well run the rest.
        return _split(re.sub(r"""['"\\]""", "", command))


def _unwrap(words: list[str]) -> Iterator[list[str]]:
    while words and (words[0] in _KEYWORDS or re.match(r"\w+=", words[0])):
        words = words[1:]
    if not words:
        return
    program = os.path.basename(words[0])
    arguments = words[1:]
    if program in _WRAPPERS:  # Its own options vary, so any later word may be the program.
        for start, word in enumerate(arguments[:_MOST_WRAPPER_WORDS]):
            if os.path.basename(word) not in _WRAPPERS:
                yield from _unwrap(arguments[start:])
        yield [program, *arguments]
    elif program in _SHELLS:
        after_options = [at + 1 for at, word in enumerate(arguments) if re.fullmatch(r"-[a-z]*c", word)]
        script = arguments[max(after_options, default=0) :]
        yield from simple_commands(" ".join(script))
    elif program == "git":
        yield [program, *_from_subcommand(arguments)]
    else:
        yield [program, *arguments]


def _from_subcommand(arguments: list[str]) -> list[str]:
    """Git's arguments, less the options that come before its subcommand."""
    while arguments and arguments[0].startswith("-"):
        arguments = arguments[2:] if arguments[0] in _GIT_OPTIONS_WITH_VALUE else arguments[1:]
    return arguments
