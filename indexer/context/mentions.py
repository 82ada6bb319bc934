"""Find the `@name` mentions in a request, and resolve each to a file, lines, folder, definition or image."""

import os
import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from indexer.common.errors import McError
from indexer.common.file_types import detect_language, is_image_name
from indexer.common.paths import to_nfc
from indexer.common.secrets.credential_files import is_credential_file
from indexer.context.pins import validate_pin
from indexer.parsing.names import split_qualified_name
from indexer.passages import format_location
from indexer.protocol import MentionedImage, Mentions, Pin, PinnedLines, ReadMentions
from indexer.search.symbols import find_indexed_definitions
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.spelling import did_you_mean

_MAX_MENTIONS = 50
_MAX_MENTION_CHARS = 500
_MAX_CHOICES = 3

_FENCED_CODE = re.compile(r"^[ \t]*(```+|~~~+)[^`\n]*\n.*?(^[ \t]*\1|\Z)", re.S | re.M)
_INLINE_CODE = re.compile(r"(?<!`)(`++)[^`\n]++\1")
_MENTION = re.compile(
    r'(?:(?<!\S)\(?|(?<=[^\x00-\x7f]))@(?:"(?P<quoted>[^"\n]+)"|(?P<bare>[^\s@][^\s\u3000-\u303f\uff00-\uff20]*))'
)
_TRAILING_PUNCTUATION = re.compile(r"(?:['\u2019]s)?[.,;:?!)]*$")
# A line that is indented, commented out, part of a diff, or ends like a statement.
_CODE_LINE = re.compile(
    r"^(\t| {2}|\s*(/?\*+ @|//|#)|[+-]([@\t]| {2}))|[;{]\s*$|@[\w.]+(\([^)]| *(\|\||[+-])?= )"
)
_ONLY_DECORATORS = re.compile(r"\s*(@[\w.]+(\(\))?\s*)+")
_DECLARATION = re.compile(
    r"\s*(@[\w.]+(\(\))?\s*)*((async|def|class|public|private|protected|static|export|final|abstract|override"
    r"|fun|func|val|var|void|struct|interface|enum|readonly) .*[(:={;]|\w+\(.*\).*[{;]|(class|struct) \w+$)"
)

_WITH_LINE_RANGE = re.compile(r"(?P<name>.+?)(?::|#L)(?P<start>\d{1,9})(?:-L?(?P<end>\d{1,9})|:\d+)?")
_QUALIFIED_NAME = re.compile(r"(\(\*\w+\)\.)?[^\W\d][\w$]*((\.|::|#)[^\W\d][\w$]*)*")
_NPM_PACKAGE = re.compile(r"[a-z0-9][\w.-]*/[\w./@^~-]*\w")


class _AtMention(NamedTuple):
    name: str
    in_code: bool  # In pasted code it may be a decorator, so only an existing path counts.


def read_mentions(index: IndexSnapshot, request: ReadMentions) -> Mentions:
    result = Mentions(pins=[], images=[], warnings=[])
    mentions = list(dict.fromkeys(_find_mentions(index.parse_options.masker.mask(request.text))))
    for mention in mentions[:_MAX_MENTIONS]:
        try:
            if not mention.in_code and is_image_name(mention.name):
                result["images"].append(_resolve_image(index, mention.name, request.folder))
            else:
                result["pins"] += _resolve_pins(index, mention, request.folder)
        except McError as error:
            if not mention.in_code:
                result["warnings"].append(f"@{mention.name} is not pinned. {error}")
    if len(mentions) > _MAX_MENTIONS and result["pins"]:
        result["warnings"].append(f"Only the first {_MAX_MENTIONS} names after @ are pinned.")
    return result


def _find_mentions(text: str) -> Iterator[_AtMention]:
    lines = _INLINE_CODE.sub("``", _FENCED_CODE.sub("", text)).split("\n")
    for line, next_line in zip(lines, [*lines[1:], ""], strict=True):
        matches = [match for match in _MENTION.finditer(line) if len(match[0]) <= _MAX_MENTION_CHARS]
        in_code = bool(matches) and _is_code(line[:_MAX_MENTION_CHARS], next_line[:_MAX_MENTION_CHARS])
        for match in matches:
            name = match["quoted"] or _TRAILING_PUNCTUATION.sub("", match["bare"].replace("()", ""), count=1)
            if name:
                yield _AtMention(name, in_code)


def _is_code(line: str, next_line: str) -> bool:
    if _ONLY_DECORATORS.fullmatch(line) and (_DECLARATION.match(next_line) or next_line.startswith("@")):
        return True
    return bool(_CODE_LINE.search(line) or (line.startswith("@") and _DECLARATION.match(line)))


def _resolve_image(index: IndexSnapshot, name: str, folder: str) -> MentionedImage:
    """Find an image. Unlike a pin it may be outside the repository, as most screenshots are."""
    for base in (index.root / folder, index.root):
        file = base / os.path.expanduser(name)
        if os.path.isfile(file):
            return MentionedImage(name=name, file=str(file))
    raise McError("There is no such image.")


def _resolve_pins(index: IndexSnapshot, mention: _AtMention, folder: str) -> list[PinnedLines]:
    """Return no pins for plain text, such as a user name. Raise for a mention that looks like a mistake."""
    name, start, end = _split_line_range(index, mention.name, folder)
    path = _find_on_disk(index, name, folder)
    is_identifier = _QUALIFIED_NAME.fullmatch(name) and not _has_file_extension(name)
    if mention.in_code and (path is None or is_identifier):
        return []
    if path is None and is_identifier:
        return _pin_definitions(index, name)
    path = path or _find_by_suffix(index, name)
    if path is None:
        pins = _pin_definitions(index, name)
        if not pins:
            _raise_if_missing_path(index, name, folder)
        return pins
    validate_pin(index, Pin(path, start, end))
    return [PinnedLines(path=path, start=start, end=end)]


def _split_line_range(index: IndexSnapshot, text: str, folder: str) -> tuple[str, int, int]:
    """Split `app.py:10-20` into its name and lines, unless a file has that whole name."""
    match = _WITH_LINE_RANGE.fullmatch(text)
    if not match or _find_on_disk(index, text, folder):
        return text, 0, 0
    start = int(match["start"])
    end = int(match["end"] or start)
    if not 0 < start <= end:
        raise McError(f"Lines count from 1, and the first comes first, as in @{match['name']}:10-20.")
    return match["name"], start, end


def _find_on_disk(index: IndexSnapshot, name: str, folder: str) -> str | None:
    """Look in the user's folder and then in the root. Return the path relative to the root."""
    root = index.root
    if "\0" in name or not name.strip("/"):
        return None
    for base in (root / folder, root):
        path = base / os.path.expanduser(name)
        if os.path.exists(path):
            real_path = os.path.realpath(path)
            if os.path.commonpath([real_path, root]) != str(root):
                raise McError("It is outside the repository.")
            if is_credential_file(name) and not os.path.isdir(real_path):
                raise McError("It is a key, a .env file or another credential file, which mc does not read.")
            return os.path.relpath(real_path, root)
    return None


def _find_by_suffix(index: IndexSnapshot, name: str) -> str | None:
    """Return the one file or folder whose path ends with `name`, ignoring case."""
    is_folder = name.endswith("/")
    if not (is_folder or _has_file_extension(name)):
        return None
    suffix = f"/{to_nfc(name).strip('/')}".casefold()
    paths = index.folders if is_folder else index.catalog.files
    matches = sorted(path for path in paths if f"/{to_nfc(path)}".casefold().endswith(suffix))
    if len(matches) > 1:
        raise McError(f"Say which: {_format_choices(matches)}.")
    return matches[0] if matches else None


def _pin_definitions(index: IndexSnapshot, name: str) -> list[PinnedLines]:
    if not _QUALIFIED_NAME.fullmatch(name):
        return []
    parts = split_qualified_name(name)
    pointers = [pointer for pointer in find_indexed_definitions(index, parts) if "cell" not in pointer]
    if len({pointer["path"] for pointer in pointers}) > _MAX_CHOICES:
        choices = _format_choices([format_location(pointer) for pointer in pointers])
        raise McError(f"It has {len(pointers):,} definitions. Say which: {choices}.")
    looks_like_code = not _has_file_extension(name) and (name != name.lower() or "_" in name)
    is_unknown = not pointers and looks_like_code and not index.files_containing(parts[-1])
    if is_unknown and (hint := did_you_mean(index, parts[-1])):
        raise McError(f"Nothing of that name is defined. {hint}")
    return [
        PinnedLines(path=item["path"], start=item["start_line"], end=item["end_line"]) for item in pointers
    ]


def _raise_if_missing_path(index: IndexSnapshot, name: str, folder: str) -> None:
    """Raise if `name` was meant as a path, and not as a package such as `@scope/package`."""
    has_extension = _has_file_extension(name)
    if name.startswith("/") or not (has_extension or "/" in name):
        return
    wanted = name.rstrip("/")
    parents = {os.path.dirname(os.path.normpath(os.path.join(base, wanted))) for base in (folder, "")}
    paths = {*index.catalog.files, *index.folders}
    siblings = {path for path in paths if path and (os.path.dirname(path) in parents or "/" not in wanted)}
    if similar := _similar_paths(os.path.basename(wanted), siblings):
        raise McError(f"There is no such file or folder. Did you mean {_format_choices(similar)}?")
    has_parent = any(parent in index.folders for parent in parents)
    is_web_file = detect_language(name) in ("javascript", "typescript", "css", "json")
    is_package = _NPM_PACKAGE.fullmatch(name) and (not has_extension or (is_web_file and not has_parent))
    if not is_package:
        raise McError("There is no such file or folder.")


def _similar_paths(name: str, paths: Collection[str]) -> list[str]:
    names = get_close_matches(name, set(map(os.path.basename, paths)), _MAX_CHOICES, cutoff=0.8)
    return [path for similar in names for path in sorted(paths) if os.path.basename(path) == similar]


def _has_file_extension(name: str) -> bool:
    """Return True for `app.py`, but not for `app.route` or `example.org`."""
    is_code = detect_language(name) not in ("text", "org")
    return (is_code or name.lower().endswith((".txt", ".log", ".ipynb"))) and "." in os.path.basename(name)


def _format_choices(names: list[str]) -> str:
    listed = " or ".join(f"@{name}" for name in names[:_MAX_CHOICES])
    return f"{listed}, among others" if len(names) > _MAX_CHOICES else listed
