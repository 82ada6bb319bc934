"""Whether the user trusts a repository to start programs. Trust lapses when the files that name them change."""

from pathlib import Path

from indexer.common.filesystem import make_private_folder, write_atomically
from indexer.common.folders import app_folder, root_key
from indexer.common.text import digest

SERVER_FILES = (".mcp.json", ".cursor/mcp.json")


def read_mcp_configs(root: Path) -> dict[str, bytes]:
    """Whatever is shown, trusted or started must come from one such reading, as the files can change."""
    return {name: (root / name).read_bytes() for name in SERVER_FILES if (root / name).is_file()}


def is_trusted(root: Path, server_files: dict[str, bytes]) -> bool:
    record = _record(root)
    return record.is_file() and record.read_bytes() == _fingerprint(server_files)


def grant_trust(root: Path, server_files: dict[str, bytes]) -> None:
    make_private_folder(_record(root).parent)
    write_atomically(_record(root), _fingerprint(server_files))


def revoke_trust(root: Path) -> None:
    _record(root).unlink(missing_ok=True)


def _fingerprint(server_files: dict[str, bytes]) -> bytes:
    return "".join(f"{name} {digest(data)}\n" for name, data in server_files.items()).encode()


def _record(root: Path) -> Path:
    return app_folder("data") / "trust" / root_key(root)
