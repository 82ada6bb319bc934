"""Paths relative to a root: their parents, and the names that mark a file as special."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

LARGEST_FILE = 20_000_000  # In bytes. No larger file is pinned, read by a tool or copied for undo.

_ENV = re.compile(r"\.env(\..+|rc)?|.+\.env", re.I)
_ENV_TEMPLATE = re.compile(r".*\.(example|sample|template|dist|defaults?)(\.env)?", re.I)
_KEY = re.compile(
    r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate)"
    r"|\.(netrc|pgpass|pypirc|htpasswd|git-credentials)",
    re.I,
)


def parents(path: str) -> Iterator[str]:
    """The folders above a relative path, nearest first and ending with the root."""
    while path:
        path, _, _ = path.rpartition("/")
        yield path


def folder_within(root: Path, place: Path) -> str:
    """A folder as a path from the root. Empty for the root itself, or a folder outside it."""
    real = Path(os.path.realpath(place))
    return real.relative_to(root).as_posix() if root in real.parents else ""


def is_within(path: str, scope: Collection[str]) -> bool:
    return path in scope or any(parent in scope for parent in parents(path))


def is_env_file(name: str) -> bool:
    return bool(_ENV.fullmatch(name)) and not _ENV_TEMPLATE.fullmatch(name)


def is_closed(path: str) -> bool:
    """Key and `.env` files are never indexed, read by a tool or copied."""
    name = os.path.basename(path)
    return is_env_file(name) or bool(_KEY.fullmatch(name))


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")
