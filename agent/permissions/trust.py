"""Records whether the user trusts a repository to start programs. A change to its servers or hooks revokes that."""

import json
from pathlib import Path

from indexer.common.filesystem import make_private_folder, write_atomically
from indexer.common.folders import app_folder, origin_root, root_key
from indexer.common.text import decode, digest

MCP_CONFIG_FILES = (".mcp.json", ".cursor/mcp.json")
_LOCAL_SETTINGS = ".claude/settings.local.json"
HOOK_CONFIG_FILES = (".claude/settings.json", _LOCAL_SETTINGS)


def read_repository_configs(root: Path) -> dict[str, bytes]:
    """Read all that trust covers. Use one result to show, trust and start programs, as the files can change."""
    files = {name: root / name for name in (*MCP_CONFIG_FILES, *HOOK_CONFIG_FILES)}
    if not files[_LOCAL_SETTINGS].exists():  # It is not committed, so a worktree has none.
        files[_LOCAL_SETTINGS] = origin_root(root) / _LOCAL_SETTINGS
    configs = {}
    for name, file in files.items():
        if file.is_file() and name in MCP_CONFIG_FILES:
            configs[name] = file.read_bytes()
        elif file.is_file() and (hooks := _hook_settings(file.read_bytes())):
            configs[name] = hooks
    return configs


def is_trusted(root: Path, configs: dict[str, bytes]) -> bool:
    """Return whether exactly these configs were trusted. A worktree may lack some of its origin's."""
    fingerprint = _fingerprint(configs)
    own, inherited = _trust_file(root), _trust_file(origin_root(root))
    if own.is_file() and own.read_bytes() == fingerprint:
        return True
    if inherited == own or not inherited.is_file():
        return False
    return set(fingerprint.splitlines()) <= set(inherited.read_bytes().splitlines())


def grant_trust(root: Path, configs: dict[str, bytes]) -> None:
    file = _trust_file(root)
    make_private_folder(file.parent)
    write_atomically(file, _fingerprint(configs))


def revoke_trust(root: Path) -> None:
    for trusted in (root, origin_root(root)):
        _trust_file(trusted).unlink(missing_ok=True)


def _hook_settings(data: bytes) -> bytes:
    """Keep only the settings of hooks, because Claude Code rewrites the others at each approval."""
    text = decode(data).text
    try:
        kept = {key: value for key, value in json.loads(text).items() if key in ("hooks", "disableAllHooks")}
    except (ValueError, AttributeError, RecursionError):
        return data if '"hooks"' in text else b""  # The parser of hooks reports the error.
    return json.dumps(kept, sort_keys=True).encode() if any(kept.values()) else b""


def _fingerprint(configs: dict[str, bytes]) -> bytes:
    return "".join(f"{name} {digest(data)}\n" for name, data in configs.items()).encode()


def _trust_file(root: Path) -> Path:
    return app_folder("data") / "trust" / root_key(root)
