"""Learn secrets from the credential files that a command shows, wherever they are.

This covers what the work tree does not hold: `cat ~/.netrc`, `git show HEAD~3:.env` and `git log -p`.
"""

import os
import re
from collections.abc import Iterator
from glob import iglob
from itertools import islice, product
from pathlib import Path

from indexer.common.git.objects import read_blobs
from indexer.common.secrets.credential_files import has_secret_values, is_credential_file
from indexer.common.secrets.detection import find_secrets_by_format
from indexer.common.secrets.masking import Secret, parse_file_secrets, read_credential_file

_MAX_FOLDERS = 10
_MAX_GLOB_MATCHES = 1000
# A bare word and a quoted one are found separately, since quotes may hold either one path or a whole script.
_WORDS = [re.compile(r"""(?:\\ |[^\s\0"'`\\<>|;&=()])+"""), re.compile(r"""(?<=["'])[^\n\0"']+(?=["'])""")]
# `grep` starts a line with the path. `git grep` may put a revision before that.
_GREP_LINES = [
    re.compile(rf"^{revision}(?P<path>[^\s:]{{1,500}}):(?:\d+:)?(?P<text>.+)", re.M)
    for revision in ("", r"[^\s:]+:")
]
_FILE_DIFF = re.compile(
    r"^(index (?P<blobs>\w+\.\.\w+).*\n)?"
    r'--- "?(?P<old>[^"\t\n]+).*\n\+\+\+ "?(?P<new>[^"\t\n]+).*(?P<text>(\n[-+ @\\].*)*)',
    re.M,
)
_DIFF_MARKER = re.compile(r"^.", re.M)


def printed_secrets(root: Path, command: str, output: str) -> Iterator[Secret]:
    for path, data in _shown_files(root, command, output):
        yield from parse_file_secrets(os.path.basename(path), data)
        text = data.decode(errors="replace")  # `tail` prints a key's lines without their header.
        yield from (Secret(text[start:end]) for start, end in find_secrets_by_format(text))


def _shown_files(root: Path, command: str, output: str) -> Iterator[tuple[str, bytes]]:
    """Yield the credential files that the command names, and the parts of any that the output quotes."""
    words = [word.replace("\\ ", " ") for pattern in _WORDS for word in pattern.findall(command)]
    words = list(dict.fromkeys(os.path.expanduser(os.path.expandvars(word)) for word in words))
    folders = _named_folders(root, words)
    for folder, word in product(folders, words):
        for name in {word, *islice(iglob(word, root_dir=folder), _MAX_GLOB_MATCHES)}:
            if _holds_secrets(path := os.path.join(folder, name)):
                yield path, read_credential_file(Path(path))
        if "git" in words and _holds_secrets(path := word.rpartition(":")[2]):
            # Any other word may be its revision, as in `git blame v1 -- .env`.
            versions = [word, *(f"{revision}:./{path}" for revision in ("HEAD", *words))]
            yield from ((path, blob) for blob in read_blobs(folder, versions) if blob)
    for line in (line for pattern in _GREP_LINES for line in pattern.finditer(output)):
        if _holds_secrets(line["path"]):
            yield line["path"], line["text"].encode(errors="replace")
    for diff in _FILE_DIFF.finditer(output):
        for path in filter(_holds_secrets, {diff["old"], diff["new"]}):
            yield path, _DIFF_MARKER.sub("", diff["text"]).encode(errors="replace")
            if diff["blobs"]:  # The lines of a word diff are not the file's.
                for folder in folders:
                    yield from (
                        (path, blob) for blob in read_blobs(folder, diff["blobs"].split("..")) if blob
                    )


def _named_folders(root: Path, words: list[str]) -> list[Path]:
    """Return the folders that a path may be relative to, as after `cd` or `git -C`."""
    folders = [root]
    for word in words:
        folders += [base / word for base in {root, folders[-1]} if os.path.isdir(base / word)]
    return folders[:_MAX_FOLDERS]


def _holds_secrets(path: str) -> bool:
    return is_credential_file(path) or has_secret_values(path)
