"""Recognises `mc mcp` among the servers. For the same repository, it would only repeat the agent's own tools."""

import os
from pathlib import Path

from agent.integrations.mcp.definitions import ServerDefinition

_PROGRAMS = ("mc", "mini-cursor")
_ROOT_SPELLINGS = ("${workspaceFolder}", ".")


def own_instructions(root: Path) -> str:
    """What `mc mcp` tells a client. By this it is known even when a wrapper has started it."""
    return f"A live index of this repository. Paths are relative to {root}. Secrets appear as [mc:masked]."


def is_own_command(server: ServerDefinition, root: Path) -> bool:
    if os.path.basename(server.command) not in _PROGRAMS or server.cwd:
        return False
    return server.args in [("mcp",), *(("-C", place, "mcp") for place in (*_ROOT_SPELLINGS, str(root)))]
