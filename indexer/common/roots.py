"""Find a repository's root. A root that the user has indexed has a record, with its embedding model."""

import json
from pathlib import Path

from indexer.common.errors import McError
from indexer.common.filesystem import update_lock, write_atomically
from indexer.common.folders import app_folder, root_key
from indexer.common.moved_roots import follow_move

DEFAULT_EMBEDDING_MODEL = "builtin"
ENDPOINT_PREFIX = "endpoint:"  # Marks an embedding model that runs on a server.


def find_root(start: Path) -> Path:
    """Return the nearest folder that has a record or a `.git`, or `start` if there is none."""
    start = start.resolve()
    roots = (
        folder for folder in (start, *start.parents) if is_recorded(folder) or (folder / ".git").exists()
    )
    root = next(roots, start)
    follow_move(root)
    return root


def require_root(root: Path) -> None:
    if not root.is_dir():
        raise McError(f"{root} no longer exists. `mc clean` deletes its index.")


def is_recorded(root: Path) -> bool:
    return _record_file(root).exists()


def needs_confirmation(root: Path) -> bool:
    """Return whether the root is the home folder or above it, where indexing is usually a mistake."""
    return Path.home().resolve().is_relative_to(root) and not is_recorded(root)


def record_root(root: Path, model: str | None = None) -> None:
    """Record the folder as a root. Without `model`, it keeps its current embedding model."""
    with update_lock(_record_file(root)):
        chosen = model or embedding_model(root)
        record = {"version": 1, "root": str(root)}
        if chosen != DEFAULT_EMBEDDING_MODEL:
            record["embedding_model"] = chosen
        write_atomically(_record_file(root), json.dumps(record).encode())


def forget_root(root: Path) -> None:
    _record_file(root).unlink(missing_ok=True)


def embedding_model(root: Path) -> str:
    if not is_recorded(root):
        return DEFAULT_EMBEDDING_MODEL
    try:
        record = json.loads(_record_file(root).read_bytes())
        return str(record.get("embedding_model", DEFAULT_EMBEDDING_MODEL))
    except (ValueError, AttributeError):
        raise McError(f"{_record_file(root)} is damaged. Delete it and run `mc index` again.") from None


def _record_file(root: Path) -> Path:
    return app_folder("data") / "roots" / f"{root_key(root)}.json"
