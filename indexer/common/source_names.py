"""The names of a repository's sources, and the repositories that the user added. This is user data."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from indexer.common.errors import McError, UsageError
from indexer.common.filesystem import make_private_folder, write_atomically
from indexer.common.folders import app_folder, root_key

DEPENDENCIES = "dependencies"
COMMITS = "commits"
CONVERSATIONS = "conversations"
ALL_SOURCES = "all"
BUILT_IN_SOURCES = (DEPENDENCIES, COMMITS, CONVERSATIONS)

_NAME = re.compile(r"\w[\w.-]{0,63}")


def source_names(root: Path) -> list[str]:
    """Every source but `all`."""
    return [*added_sources(root), *BUILT_IN_SOURCES]


def split_label(root: Path, text: str) -> tuple[str, str]:
    """The source and the path in `dependencies:flask/app.py`. The source is "" for any other text."""
    source, colon, path = text.partition(":")
    return (source, path) if colon and source in source_names(root) else ("", text)


def added_sources(root: Path) -> dict[str, Path]:
    record = _record(root)
    try:
        return {name: Path(place) for name, place in json.loads(record.read_bytes())["sources"].items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise McError(f"{record} is damaged. Delete it, and add the sources again.") from None


def add_source(root: Path, place: Path, name: str = "") -> str:
    """Returns the name, which by default is the folder's."""
    added = added_sources(root)
    known_as = next((known for known, other in added.items() if other == place), "")
    name = name or known_as or re.sub(r"[^\w.-]+", "-", place.name).strip(".-")[:64]
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"`{name}` cannot name a source. Give --name a word of letters, digits, `.` and `-`."
        )
    if name in (*BUILT_IN_SOURCES, ALL_SOURCES):
        raise UsageError(f"`{name}` is a built-in source. Choose another name with --name.")
    if added.get(name, place) != place:
        raise UsageError(f"`{name}` already stands for {added[name]}. Choose another name with --name.")
    added.pop(known_as, None)
    _save(root, added | {name: place})
    return name


def remove_source(root: Path, name: str) -> Path:
    """Returns the folder that the name stood for."""
    added = added_sources(root)
    if name in (*BUILT_IN_SOURCES, ALL_SOURCES):
        raise UsageError(f"`{name}` is built in, and stays. `mc clean .` deletes what is stored for it.")
    if name not in added:
        raise UsageError(f"No source was added as `{name}`. `mc sources` lists them.")
    place = added.pop(name)
    _save(root, added)
    return place


def _save(root: Path, added: dict[str, Path]) -> None:
    record = {"version": 1, "root": str(root), "sources": {name: str(place) for name, place in added.items()}}
    make_private_folder(_record(root).parent)
    write_atomically(_record(root), json.dumps(record).encode())


def _record(root: Path) -> Path:
    return app_folder("data") / "sources" / f"{root_key(root)}.json"


Result = TypeVar("Result", bound=Mapping[str, Any])
Entry = Mapping[str, Any]


def labelled_path(entry: Entry) -> str:
    """As in `dependencies:flask/app.py`, which cannot be taken for a path in the repository."""
    return f"{entry['source']}:{entry['path']}" if "source" in entry else str(entry["path"])


def disk_path(entry: Entry) -> str:
    """A path that another program can open. It is absolute, or else counts from the root."""
    return str(entry.get("file", entry["path"]))


def rewrite_paths(result: Result, path_of: Callable[[Entry], str]) -> Result:
    """The result for rendering. Each entry from a source has its path written in one of those ways."""

    def rewritten(entry: Entry) -> Entry:
        if "source" not in entry:
            return entry
        return {key: value for key, value in entry.items() if key != "source"} | {"path": path_of(entry)}

    lists = {key: list(map(rewritten, value)) for key, value in result.items() if isinstance(value, list)}
    return cast(Result, {**result, **lists})
