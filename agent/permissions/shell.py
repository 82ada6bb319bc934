"""Reads a shell command for what it might do. It guards against accidents, and is no sandbox."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import chain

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
_HERE_DOCUMENT = re.compile(r"(\b(?:cat|tee)\b[^\n|]*<<-?\s*(['\"])(\w+)\2[^\n|]*\n).*?^\s*\3$", re.S | re.M)

# Each is matched against one simple command: its program's name, then its words, joined by spaces.
_RISKS = {
    "runs as another user": r"(sudo|doas|su|pkexec)\b",
    "deletes recursively": r"(git )?rm( \S+)* (-[a-zA-Z]*[rR]|--recursive)|find .* -(delete|exec\w* \S*rm)\b|rimraf "
    r"|rsync .*--delete|git clean(?!.* (-\w*n|--dry-run))",
    "rewrites git history": r"git (rebase|filter-branch|filter-repo|commit( \S+)* --amend|reflog (expire|delete)"
    r"|update-ref|branch( \S+)* (-D|-f|-M|--force)|reset .*([~^]|\b[0-9a-f]{7,40}\b|--soft|origin/|@)"
    r"|gc .*--prune|pull .*--rebase|checkout -B|switch -C)",
    "discards uncommitted work": r"git (reset .*--hard|checkout( \S+)* (--|\.|-f|--force)( |$)|stash (drop|clear)"
    r"|checkout [^-]\S* [^-]|restore (?!--staged [^-])|switch .*(-f\b|--force|--discard))",
    "pushes or publishes": r"git push|(npm|pnpm|yarn|cargo|poetry|uv|hatch|flit) publish|(docker|podman|gem) push"
    r"|(python\S* -m )?twine upload|gh (pr (create|merge)|release (create|upload)|gist create|repo delete)",
    "uploads data": r"curl( \S+)* (-[a-zA-Z]*[dFT]|--(data|form|json|upload))|wget .*--(post|body)-(data|file)"
    r"|(scp|sftp|ftp|ssh|nc|ncat) |rsync .*\S:|aws s3 (cp|sync|mv|rm)|(gsutil|gcloud storage) (cp|rsync|rm)|rclone ",
    "overwrites a device or a file for good": r"(mkfs\S*|shred|wipefs) |dd .*of=/dev/(?!null)",
}
_LOOPBACK_URL = re.compile(r"(https?://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)")


def risk_of(command: str) -> str | None:
    """What is dangerous about a command, or None."""
    command = _HERE_DOCUMENT.sub(r"\1", command).replace("\\\n", " ")  # Such a document is only data.
    if re.search(r"\b(curl|wget)\b[^|;&]*\|\s*(ba|z|da)?sh\b", command):
        return "runs a downloaded script"
    # Apostrophes in comments would pair up as a quote around the lines between them.
    for words in chain(
        _simple_commands(command),
        *map(_simple_commands, command.split("\n")[:500]) if re.search("#|<<", command) else (),
    ):
        urls = [word for word in words if re.match(r"\w+://", word) or _LOOPBACK_URL.match(word)]
        if words[0] == "curl" and urls and all(map(_LOOPBACK_URL.match, urls)):
            continue  # Trying out a local server uploads nothing.
        line = " ".join(re.sub(r"\s", "_", word) for word in words)
        if found := next((risk for risk, pattern in _RISKS.items() if re.match(pattern, line)), None):
            return found
    return None


def is_allowed(command: str, prefixes: Sequence[str]) -> bool:
    """Only one plain command can ride on a prefix: nothing chained, substituted or redirected."""
    plain = re.sub(r"""'[^']*'|"[^"$`\\]*"|\s2>&1$""", "", command.strip())
    if re.search(r"""[();<>|&\n`$\\'"]""", plain):
        return False
    words = _words(command.strip())
    return any(wanted and words[: len(wanted)] == wanted for wanted in map(_words, prefixes))


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        return list(lexer)
    except ValueError:  # An odd quote, perhaps in a comment. The shell may well run the rest.
        return _words(re.sub(r"""['"\\]""", "", command))


def _simple_commands(command: str) -> Iterator[list[str]]:
    words: list[str] = []
    for word in [*_words(command), ";"]:
        if word.strip(_OPERATORS) or set(word) <= set("<>"):
            words.append(word)
            if substituted := re.search(r"(?:\$\(|`)(.+)", word, re.S):  # Inside double quotes.
                yield from _simple_commands(substituted[1])
        else:
            yield from _unwrapped(words)
            words = []


def _unwrapped(words: list[str]) -> Iterator[list[str]]:
    while words and (words[0] in _KEYWORDS or re.match(r"\w+=", words[0])):
        words = words[1:]
    if not words:
        return
    program, rest = os.path.basename(words[0]), words[1:]
    if program in _WRAPPERS:  # Its own options vary, so any later word may be the program.
        for start in range(min(len(rest), 8)):
            if os.path.basename(rest[start]) not in _WRAPPERS:
                yield from _unwrapped(rest[start:])
        yield [program, *rest]
    elif program in _SHELLS:
        after = max((at + 1 for at, word in enumerate(rest) if re.fullmatch(r"-[a-z]*c", word)), default=0)
        yield from _simple_commands(" ".join(rest[after:]))
    else:
        while program == "git" and rest and rest[0].startswith("-"):
            rest = rest[2:] if rest[0] in ("-C", "-c", "--git-dir", "--work-tree") else rest[1:]
        yield [program, *rest]
