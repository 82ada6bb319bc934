"""A commit as Markdown. Its headings give each hunk a chunk that is named by the subject and the file."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from indexer.common.errors import SkippedFileError
from indexer.common.file_types import detect_language
from indexer.common.passages import code_fence
from indexer.common.secrets.masking import MASK, Masker
from indexer.common.text import decode, is_binary, pluralize, split_lines
from indexer.files.content import check_name, is_minified
from indexer.sources.commits.log import Change, Message, read_blobs, read_hunks, read_messages

_MOST_FILES = 100  # A commit that changes more is an import or a sweep. It is listed without hunks.
_MOST_FILE_LINES = 150
_MOST_COMMIT_LINES = 500
_LONGEST_LINE = 300
_LONGEST_MESSAGE = 20_000
_LARGEST_WIDE_FILE = 200_000  # Bytes.
_STATUS = {"A": " (added)", "D": " (deleted)"}
# A hunk can hold lines of a private key without the header by which the key is known.
_KEY_LINE = re.compile(r"^([ +-][ \t\"']*)[A-Za-z0-9+/]{60,}={0,2}", re.M)


def commit_pages(
    root: Path, history: Mapping[str, list[Change]], hidden: Mapping[str, list[str]], masker: Masker
) -> Iterator[tuple[str, str]]:
    """Each commit's hash and masked text."""
    hunks = read_hunks(root, [commit for commit, own in history.items() if len(own) <= _MOST_FILES])
    for commit, message in read_messages(root, list(history)).items():
        left_out = set(hidden[commit])
        shown = [change for change in history[commit] if change.path not in left_out]
        diffs = {}
        if len(history[commit]) <= _MOST_FILES:
            diffs = {change: _diff(root, change, hunks, masker) for change in shown if _is_read(change.path)}
        message = message._replace(text=masker.mask(message.text)[:_LONGEST_MESSAGE])
        parts = [*_opening(commit, message), *_files(shown, diffs)]
        if left_out:
            parts.append(f"Left out, as closed or ignored: {pluralize(len(left_out), 'file')}.")
        yield commit, masker.mask("\n\n".join(filter(None, parts))) + "\n"


def _opening(commit: str, message: Message) -> list[str]:
    subject, _, body = message.text.strip().partition("\n")
    return [f"# {subject}", f"{commit}, {message.author}, {message.date}", body.strip()]


def _files(changes: Sequence[Change], diffs: Mapping[Change, list[str]]) -> Iterator[str]:
    room = _MOST_COMMIT_LINES
    others = []
    for change in changes:
        lines = diffs.get(change, [])
        kept = lines[: min(room, _MOST_FILE_LINES)]
        room -= len(kept)
        if not kept:
            others.append(f"- {_title(change)}")
            continue
        yield f"## {_title(change)}"
        yield code_fence("\n".join(line[:_LONGEST_LINE] for line in kept))
        if len(kept) < len(lines):
            yield f"[{pluralize(len(lines) - len(kept), 'more line')}]"
    if others:
        more = [f"[{len(others) - _MOST_FILES:,} more]"] if len(others) > _MOST_FILES else []
        yield "\n".join(["## Also changed", *others[:_MOST_FILES], *more])


def _title(change: Change) -> str:
    moved = f" (was {change.old_path})" if change.status == "R" else ""
    return " ".join(f"{change.path}{_STATUS.get(change.status, moved)}".split())


def _is_read(path: str) -> bool:
    try:
        check_name(path)
    except SkippedFileError:
        return False
    return True


def _diff(root: Path, change: Change, hunks: Mapping[tuple[str, str], bytes], masker: Masker) -> list[str]:
    data = hunks.get((change.old_blob, change.blob))
    text = decode(data).text.replace("\ufeff", "") if data else _wide_diff(root, change)
    if "\0" in text or is_minified(change.path, text):
        return []
    return split_lines(_KEY_LINE.sub(rf"\1{MASK}", masker.mask(text)))


def _wide_diff(root: Path, change: Change) -> str:
    """git takes UTF-16 for binary."""
    if change.old_blob == change.blob or detect_language(change.path) == "text":
        return ""
    blobs = read_blobs(root, [change.old_blob, change.blob])
    versions = [blobs.get(change.old_blob, b""), blobs.get(change.blob, b"")]
    is_wide = any(b"\0" in data for data in versions)
    if not is_wide or any(is_binary(data) or len(data) > _LARGEST_WIDE_FILE for data in versions):
        return ""
    before, after = (split_lines(decode(data).text) for data in versions)
    return "\n".join(list(difflib.unified_diff(before, after, lineterm=""))[2:])
