"""Learn secrets from the credential files that a command shows, wherever they are.

This covers what the work tree does not hold: `cat ~/.netrc`, `git show HEAD~3:.env` and `git log -p`.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from indexer.common.git.process import GitError, git_bytes
from indexer.common.secrets.credential_files import has_secret_values, is_credential_file
from indexer.common.secrets.detection import find_secrets_by_format
from indexer.common.secrets.masking import Secret, parse_file_secrets, read_credential_file

_WORD = re.compile(r"""(?:(?P<revision>[\w./~^@{}-]*):)?(?P<path>[^\s"'`\\<>|;&=():]+)""")
# `grep` starts a line with the path. `git grep` may put a revision before that.
_GREP_LINES = [
    re.compile(rf"^{revision}(?P<path>[^\s:]{{1,500}}):(?:\d+:)?(?P<text>.+)", re.M)
    for revision in ("", r"[^\s:]+:")
]
_FILE_DIFF = re.compile(
    r'^--- "?(?P<old>[^"\t\n]+).*\n\+\+\+ "?(?P<new>[^"\t\n]+).*(?P<text>(\n[-+ @\\].*)*)', re.M
)
_DIFF_MARKER = re.compile(r"^.", re.M)


def printed_secrets(root: Path, command: str, output: str) -> Iterator[Secret]:
    for path, data in _shown_files(root, command, output):
        yield from parse_file_secrets(os.path.basename(path), data)
        text = data.decode(errors="replace")  # `tail` prints a key's lines without their header.
        yield from (Secret(text[start:end]) for start, end in find_secrets_by_format(text))


def _shown_files(root: Path, command: str, output: str) -> Iterator[tuple[str, bytes]]:
    """Yield the credential files that the command names, and the parts of any that the output quotes."""
    for word in _WORD.finditer(command):
        path = word["path"]
        if not _holds_secrets(path):
            continue
        if word["revision"] is None:
            yield path, read_credential_file(root / os.path.expanduser(os.path.expandvars(path)))
        else:
            with suppress(GitError):  # Then the command could not read it either.
                yield path, git_bytes(root, "cat-file", "blob", "--end-of-options", word[0])
    for line in (line for pattern in _GREP_LINES for line in pattern.finditer(output)):
        if _holds_secrets(line["path"]):
            yield line["path"], line["text"].encode(errors="replace")
    for diff in _FILE_DIFF.finditer(output):
        for path in filter(_holds_secrets, {diff["old"], diff["new"]}):
            yield path, _DIFF_MARKER.sub("", diff["text"]).encode(errors="replace")


def _holds_secrets(path: str) -> bool:
    return is_credential_file(path) or has_secret_values(path)
