"""Records whether the user trusts a repository to start programs. A change to its MCP config revokes that."""

from pathlib import Path

from indexer.common.filesystem import make_private_folder, write_atomically
from indexer.common.folders import app_folder, root_key
from indexer.common.text import digest

MCP_CONFIG_FILES = (".mcp.json", ".cursor/mcp.json")


def read_mcp_configs(root: Path) -> dict[str, bytes]:
    """Read the config files. Use one result to show, trust and start servers, as the files can change."""
    return {name: (root / name).read_bytes() for name in MCP_CONFIG_FILES if (root / name).is_file()}


def is_trusted(root: Path, configs: dict[str, bytes]) -> bool:
    file = _trust_file(root)
    return file.is_file() and file.read_bytes() == _fingerprint(configs)


def grant_trust(root: Path, configs: dict[str, bytes]) -> None:
    file = _trust_file(root)
    make_private_folder(file.parent)
    write_atomically(file, _fingerprint(configs))


def revoke_trust(root: Path) -> None:
    _trust_file(root).unlink(missing_ok=True)


def _fingerprint(configs: dict[str, bytes]) -> bytes:
    return "".join(f"{name} {digest(data)}\n" for name, data in configs.items()).encode()


def _trust_file(root: Path) -> Path:
    return app_folder("data") / "trust" / root_key(root)
