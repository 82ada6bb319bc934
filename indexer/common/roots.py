"""Which folder is the repository, and what the user chose for it. This is user data."""

import json
from pathlib import Path

from indexer.common.errors import McError
from indexer.common.filesystem import make_private_folder, write_atomically
from indexer.common.folders import app_folder, root_key

DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
ENDPOINT_PREFIX = "endpoint:"  # Before the name of a model that a server runs.


def find_root(start: Path) -> Path:
    """The nearest folder that was indexed by name or is a git top level, else `start`."""
    start = start.resolve()
    for candidate in (start, *start.parents):
        if is_recorded(candidate) or (candidate / ".git").exists():
            return candidate
    return start


def require_root(root: Path) -> None:
    if not root.is_dir():
        raise McError(f"{root} no longer exists. `mc clean` deletes its index.")


def is_recorded(root: Path) -> bool:
    return _record(root).exists()


def needs_confirmation(root: Path) -> bool:
    """A home folder, or one above it, is far more often a mistake than a project."""
    return Path.home().resolve().is_relative_to(root) and not is_recorded(root)


def record_root(root: Path, model: str | None = None) -> None:
    chosen = model or embedding_model(root)
    record = {"version": 1, "root": str(root)}
    if chosen != DEFAULT_EMBEDDING_MODEL:
        record["embedding_model"] = chosen
    make_private_folder(_record(root).parent)
    write_atomically(_record(root), json.dumps(record).encode())


def forget_root(root: Path) -> None:
    _record(root).unlink(missing_ok=True)


def embedding_model(root: Path) -> str:
    if not is_recorded(root):
        return DEFAULT_EMBEDDING_MODEL
    try:
        return str(json.loads(_record(root).read_bytes()).get("embedding_model", DEFAULT_EMBEDDING_MODEL))
    except (ValueError, AttributeError):
        raise McError(f"{_record(root)} is damaged. Delete it and run `mc index` again.") from None


def _record(root: Path) -> Path:
    return app_folder("data") / "roots" / f"{root_key(root)}.json"
