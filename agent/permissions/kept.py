"""The command prefixes that the user has allowed for one repository. They are user data, one a line."""

from collections.abc import Iterable
from pathlib import Path

from indexer.base.folders import folder, make_private, root_key, write_atomically
from indexer.base.text import decode, split_lines


def prefixes_file(root: Path) -> Path:
    return folder("data") / "approvals" / f"{root_key(root)}.txt"


def kept_prefixes(root: Path) -> list[str]:
    file = prefixes_file(root)
    lines = split_lines(decode(file.read_bytes()).text) if file.exists() else []
    return [line.strip() for line in lines if line.strip()]


def keep_prefixes(root: Path, prefixes: Iterable[str]) -> None:
    """Replace all that the repository has."""
    file = prefixes_file(root)
    make_private(file.parent)
    write_atomically(file, "".join(f"{prefix}\n" for prefix in dict.fromkeys(prefixes)).encode())
