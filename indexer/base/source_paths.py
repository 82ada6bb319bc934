"""The ways to write the path of a result from another source."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

Result = TypeVar("Result", bound=Mapping[str, Any])
Entry = Mapping[str, Any]


def labelled(entry: Entry) -> str:
    """As in `dependencies:flask/app.py`, which cannot be taken for a path in the repository."""
    return f"{entry['source']}:{entry['path']}" if "source" in entry else str(entry["path"])


def on_disk(entry: Entry) -> str:
    """A path that another program can open. It is absolute, or else counts from the root."""
    return str(entry.get("file", entry["path"]))


def with_paths(result: Result, path_of: Callable[[Entry], str]) -> Result:
    """The result for rendering. Each entry from a source has its path written in one of those ways."""

    def rewritten(entry: Entry) -> Entry:
        if "source" not in entry:
            return entry
        return {key: value for key, value in entry.items() if key != "source"} | {"path": path_of(entry)}

    lists = {key: list(map(rewritten, value)) for key, value in result.items() if isinstance(value, list)}
    return cast(Result, {**result, **lists})
