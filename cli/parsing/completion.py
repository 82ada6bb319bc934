"""What the shell offers at a Tab. Nothing here starts a service or reaches a server.

typer keeps the candidates that begin with what was typed. zsh and fish show each one's description,
which passes through rich and `eval`, and so never holds a user's text.
"""

from datetime import datetime
from pathlib import Path

import typer

from cli.inputs import real_path
from indexer.common.errors import McError
from indexer.common.roots import find_root
from indexer.common.settings import DESCRIPTIONS, EFFORTS
from indexer.common.source_names import ALL_SOURCES, BUILT_IN_SOURCES, added_sources

Described = tuple[str, str]


def complete_setting() -> list[Described]:
    return list(DESCRIPTIONS.items())


def complete_setting_value(ctx: typer.Context, incomplete: str) -> list[Described] | list[str]:
    """The words after `mc config NAME`, where NAME may also be a verb such as `set`."""
    words = [ctx.params["name"], *ctx.params["values"]]
    if words in (["get"], ["set"], ["unset"]):
        return complete_setting()
    if words in (["model"], ["set", "model"], ["completion_model"], ["set", "completion_model"]):
        return complete_model(incomplete)
    if words in (["effort"], ["set", "effort"]):
        return list(EFFORTS)
    if words in (["mcp_conversations"], ["set", "mcp_conversations"]):
        return ["yes", "no"]
    return []


def complete_provider() -> list[str]:
    from agent.models.presets import PROVIDERS

    return list(PROVIDERS)


def complete_model(incomplete: str) -> list[str]:
    prefixes = [f"{name}:" for name in complete_provider() if name.startswith(incomplete)]
    if len(prefixes) == 1:  # A shell puts a space after a sole candidate, and the name has yet to come.
        prefixes.append(f"{prefixes[0]}NAME")
    return prefixes


def complete_conversation(ctx: typer.Context) -> list[Described]:
    from agent.conversation.storage import conversation_files

    try:
        return [
            (file.stem, f"{datetime.fromtimestamp(file.stat().st_mtime):%Y-%m-%d %H:%M}")
            for file in conversation_files(_root(ctx))
        ]
    except OSError:  # An error would land in the middle of the user's line.
        return []


def complete_source(ctx: typer.Context) -> list[str]:
    return [*_added_sources(ctx), *BUILT_IN_SOURCES, ALL_SOURCES]


def complete_added_source(ctx: typer.Context) -> list[str]:
    """After `mc sources add` nothing is offered, so the shell completes a path."""
    return _added_sources(ctx) if ctx.params["action"] == "remove" else []


def _added_sources(ctx: typer.Context) -> list[str]:
    try:
        return list(added_sources(_root(ctx)))
    except (OSError, McError):
        return []


def _root(ctx: typer.Context) -> Path:
    return find_root(real_path(ctx.find_root().params["directory"]))
