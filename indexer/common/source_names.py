"""The names of a repository's sources, and the `SOURCE:PATH` labels of their files.

A source is something searchable besides the repository. Three are built in, and the user can add other
repositories. The list of those is user data.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

from indexer.common.errors import McError, UsageError
from indexer.common.filesystem import update_lock, write_atomically
from indexer.common.folders import app_folder, origin_root, root_key

DEPENDENCIES = "dependencies"
COMMITS = "commits"
CONVERSATIONS = "conversations"
ALL_SOURCES = "all"
BUILT_IN_SOURCES = (DEPENDENCIES, COMMITS, CONVERSATIONS)

Result = TypeVar("Result", bound=Mapping[str, Any])
ResultEntry = Mapping[str, Any]


def source_names(root: Path) -> list[str]:
    """Return the name of every source except `all`."""
    return [*added_sources(root), *BUILT_IN_SOURCES]


def added_sources(root: Path) -> dict[str, Path]:
    """Return the folder of each source that the user added, by name."""
    file = _record_file(root)
    try:
        return {name: Path(folder) for name, folder in json.loads(file.read_bytes())["sources"].items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise McError(f"{file} is damaged. Delete it, and add the sources again.") from None


def add_source(root: Path, folder: Path, name: str = "") -> str:
    """Add a folder as a source, or rename it if it is one. Return its name, which defaults to the folder's."""
    with _updating_sources(root) as added:
        old_name = next((known for known, other in added.items() if other == folder), "")
        name = name or old_name or re.sub(r"[^\w.-]+", "-", folder.name).strip(".-")[:64]
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise UsageError(
                f"`{name}` cannot name a source. Give --name a word of letters, digits, `.` and `-`."
            )
        if name in (*BUILT_IN_SOURCES, ALL_SOURCES):
            raise UsageError(f"`{name}` is a built-in source. Choose another name with --name.")
        if added.get(name, folder) != folder:
            raise UsageError(
                f"`{name}` is already the name of {added[name]}. Choose another name with --name."
            )
        added.pop(old_name, None)
        added[name] = folder
    return name


def remove_source(root: Path, name: str) -> Path:
    """Remove an added source, and return its folder."""
    if name in (*BUILT_IN_SOURCES, ALL_SOURCES):
        raise UsageError(f"`{name}` is built in and cannot be removed. `mc clean .` deletes its stored data.")
    with _updating_sources(root) as added:
        if name not in added:
            raise UsageError(f"No source was added as `{name}`. `mc sources` lists them.")
        return added.pop(name)


def split_label(root: Path, text: str) -> tuple[str, str]:
    """Split `dependencies:flask/app.py` into source and path. The source is "" if the text has no label."""
    source, colon, path = text.partition(":")
    return (source, path) if colon and source in source_names(root) else ("", text)


def labelled_path(entry: ResultEntry) -> str:
    """Return an entry's path with its source's label, so that it cannot be mistaken for a repository path."""
    return f"{entry['source']}:{entry['path']}" if "source" in entry else str(entry["path"])


def disk_path(entry: ResultEntry) -> str:
    """Return a path that another program can open: absolute for a source's file, otherwise relative."""
    return str(entry.get("file", entry["path"]))


def rewrite_paths(result: Result, format_path: Callable[[ResultEntry], str]) -> Result:
    """Return a copy of a result for display, with `format_path` applied to each entry from a source."""

    def rewrite(entry: ResultEntry) -> ResultEntry:
        if "source" not in entry:
            return entry
        return {key: value for key, value in entry.items() if key != "source"} | {"path": format_path(entry)}

    lists = {key: list(map(rewrite, value)) for key, value in result.items() if isinstance(value, list)}
    return cast(Result, {**result, **lists})


@contextmanager
def _updating_sources(root: Path) -> Iterator[dict[str, Path]]:
    """Yield the added sources, and save them as the block leaves them."""
    file = _record_file(root)
    with update_lock(file):
        added = added_sources(root)
        yield added
        sources = {name: str(path) for name, path in added.items()}
        write_atomically(file, json.dumps({"version": 1, "root": str(root), "sources": sources}).encode())


def _record_file(root: Path) -> Path:
    return app_folder("data") / "sources" / f"{root_key(origin_root(root))}.json"
