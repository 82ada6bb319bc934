"""What each `@name` in a request stands for: a file, some of its lines, a folder or a definition."""

import os
import re
from collections.abc import Collection
from difflib import get_close_matches

from indexer.api import Mentions, NamedImage, PinnedLines, ReadMentions
from indexer.common.errors import McError
from indexer.common.file_types import detect_language, is_image_name
from indexer.common.passages import location
from indexer.common.paths import to_nfc
from indexer.common.secrets.credential_files import is_credential_file
from indexer.context.mention_syntax import Mention, find_mentions
from indexer.context.pins import require_pinnable
from indexer.index import Index
from indexer.search.definitions import definitions_of, name_parts
from indexer.storage.spelling import did_you_mean

_RANGED = re.compile(r"(?P<name>.+?)(?::|#L)(?P<start>\d{1,9})(?:-L?(?P<end>\d{1,9})|:\d+)?")
_IDENTIFIER = re.compile(r"[^\W\d][\w$]*((\.|::|#)[^\W\d][\w$]*)*")
_PACKAGE = re.compile(r"[a-z0-9][\w.-]*/[\w./@^~-]*\w")  # As in npm's `@scope/package`.
_MOST_MENTIONS = 50
_MOST_CHOICES = 3


def read_mentions(index: Index, request: ReadMentions) -> Mentions:
    mentions = Mentions(pins=[], images=[], warnings=[])
    distinct = list(dict.fromkeys(find_mentions(index.job.masker.mask(request.text))))
    for mention in distinct[:_MOST_MENTIONS]:
        try:
            if image := _image_for(index, mention, request.folder):
                mentions["images"].append(image)
            else:
                mentions["pins"] += _pins_for(index, mention, request.folder)
        except McError as error:
            if not mention.in_code:
                mentions["warnings"].append(f"@{mention.name} is not pinned. {error}")
    if len(distinct) > _MOST_MENTIONS and mentions["pins"]:
        mentions["warnings"].append(f"Only the first {_MOST_MENTIONS} names after @ are pinned.")
    return mentions


def _image_for(index: Index, mention: Mention, folder: str) -> NamedImage | None:
    """Unlike a pin, an image may lie outside the repository, as most screenshots do. Pasted code attaches none."""
    if mention.in_code or not is_image_name(mention.name):
        return None
    for start in (index.root / folder, index.root):
        file = start / os.path.expanduser(mention.name)
        if os.path.isfile(file):
            return NamedImage(name=mention.name, file=str(file))
    raise McError("There is no such image.")


def _pins_for(index: Index, mention: Mention, folder: str) -> list[PinnedLines]:
    """Nothing for a name that is only text, such as a person's. An error for one that was meant to pin."""
    name = mention.name
    start = 0
    end = 0
    ranged = _RANGED.fullmatch(name)
    if ranged and _on_disk(index, name, folder) is None:
        name = ranged["name"]
        start = int(ranged["start"])
        end = int(ranged["end"] or start)
        if not 0 < start <= end:
            raise McError(f"Lines count from 1, and the first comes first, as in @{name}:10-20.")
    path = _on_disk(index, name, folder)
    is_word = _IDENTIFIER.fullmatch(name) and not _has_suffix(name)
    if mention.in_code and (path is None or is_word):
        return []
    if path is None and is_word:
        return _definitions(index, name)
    if path is None:
        path = _by_ending(index, name)
    if path is None:
        return _definitions(index, name) or _explain_missing(index, name, folder)
    require_pinnable(index, path, start)
    return [PinnedLines(path=path, start=start, end=end)]


def _on_disk(index: Index, name: str, folder: str) -> str | None:
    """The path from the root, if the name is there from the user's folder or from the root."""
    root = index.root
    if "\0" in name or not name.strip("/"):
        return None
    for start in (root / folder, root):
        place = start / os.path.expanduser(name)
        if os.path.exists(place):
            real = os.path.realpath(place)
            if os.path.commonpath([real, root]) != str(root):
                raise McError("It is outside the repository.")
            if is_credential_file(name) and not os.path.isdir(real):
                raise McError("It is a key or .env file, or holds other credentials, so it is closed to mc.")
            return os.path.relpath(real, root)
    return None


def _by_ending(index: Index, name: str) -> str | None:
    """The one file or folder whose path ends so, in any letter case."""
    is_folder = name.endswith("/")
    if not (is_folder or _has_suffix(name)):
        return None
    ending = f"/{to_nfc(name).strip('/')}".casefold()
    places = index.folders if is_folder else index.catalog.files
    found = sorted(path for path in places if f"/{to_nfc(path)}".casefold().endswith(ending))
    if len(found) > 1:
        raise McError(f"Say which: {_choices(found)}.")
    return found[0] if found else None


def _definitions(index: Index, name: str) -> list[PinnedLines]:
    if not _IDENTIFIER.fullmatch(name):
        return []
    parts = name_parts(name)
    found = [place for place in definitions_of(index, parts) if "cell" not in place]
    if len({place["path"] for place in found}) > _MOST_CHOICES:
        raise McError(
            f"It has {len(found):,} definitions. Say which: {_choices([location(place) for place in found])}."
        )
    looks_like_code = not _has_suffix(name) and (name != name.lower() or "_" in name)
    if not found and looks_like_code and not index.files_containing(parts[-1]):
        hint = did_you_mean(index, parts[-1])
        if hint:
            raise McError(f"Nothing of that name is defined. {hint}")
    return [
        PinnedLines(path=place["path"], start=place["start_line"], end=place["end_line"]) for place in found
    ]


def _explain_missing(index: Index, name: str, folder: str) -> list[PinnedLines]:
    """Raise if the name was meant as a path. A package's name looks like one, but nothing here is near it."""
    stem = name.rstrip("/")
    places = {*index.catalog.files, *index.folders}
    beside = {os.path.dirname(os.path.normpath(os.path.join(start, stem))) for start in (folder, "")}
    alike = {path for path in places if path and (os.path.dirname(path) in beside or "/" not in stem)}
    near = _nearest(os.path.basename(stem), alike)
    is_script = detect_language(name) in ("javascript", "typescript", "css", "json")
    if _PACKAGE.fullmatch(name) and not near and (is_script or not _has_suffix(name)):
        has_folder = any(place in index.folders for place in beside)
        if not (has_folder and _has_suffix(name)):
            return []
    if name.startswith("/") or not (_has_suffix(name) or "/" in name):
        return []
    raise McError(f"There is no such file or folder.{f' Did you mean {_choices(near)}?' if near else ''}")


def _nearest(name: str, paths: Collection[str]) -> list[str]:
    names = get_close_matches(name, set(map(os.path.basename, paths)), _MOST_CHOICES, cutoff=0.8)
    return [path for near in names for path in sorted(paths) if os.path.basename(path) == near]


def _has_suffix(name: str) -> bool:
    """Whether a name ends as a file's does, and not as `app.route` or `example.org`."""
    is_known = detect_language(name) not in ("text", "org") or name.lower().endswith(
        (".txt", ".log", ".ipynb")
    )
    return is_known and "." in os.path.basename(name)


def _choices(names: list[str]) -> str:
    listed = " or ".join(f"@{name}" for name in names[:_MOST_CHOICES])
    return f"{listed}, among others" if len(names) > _MOST_CHOICES else listed
