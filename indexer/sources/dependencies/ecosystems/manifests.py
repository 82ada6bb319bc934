"""Find and read the manifests and lock files of any ecosystem."""

import json
import tomllib
from collections.abc import Iterable
from pathlib import Path

from indexer.common.errors import raise_if_transient
from indexer.common.lenient_json import LenientJson
from indexer.common.text import decode


def find_manifests(root: Path, paths: Iterable[str], name: str) -> list[Path]:
    """Return the root's file of this name, even if it is ignored or missing, then others, outermost first."""
    nested = [path for path in paths if path.endswith(f"/{name}") and "node_modules/" not in path]
    return [root / path for path in (name, *sorted(nested, key=lambda path: (path.count("/"), path)))]


def read_text(file: Path) -> str:
    """Return "" for a file that is missing or unreadable."""
    try:
        data = file.read_bytes() if file.is_file() else b""
    except OSError as error:
        raise_if_transient(error, file)
        return ""
    return data.decode().replace("\r\n", "\n") if data.isascii() else decode(data).text


def read_manifest(file: Path) -> LenientJson:
    """Parse a JSON or TOML file. A malformed one counts as empty."""
    try:
        return LenientJson((json.loads if file.suffix == ".json" else tomllib.loads)(read_text(file)))
    except (ValueError, RecursionError):
        return LenientJson()
