"""What `mc trust` shows and asks."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from agent.integrations.mcp.definitions import ServerDefinition
from agent.integrations.mcp.sources import Found
from cli.views.plain import say, warn
from indexer.common.errors import UsageError
from indexer.common.secrets.detection import is_secret_setting
from indexer.common.secrets.masking import MASK


def show_what_would_start(root: Path, found: Found) -> None:
    servers = [server for server in found.servers.values() if not server.disabled]
    say(f"Trusting {root} lets language servers run its code outside the sandbox.")
    say(
        "It also lets mc start these MCP servers, with all of your rights:"
        if servers
        else "It has no MCP server."
    )
    for server in servers:
        say()
        for line in _describe(server):
            say(_one_line(line))
    for problem in found.problems:
        say(f"\n{_one_line(problem)}")
    say()


def confirm_trust() -> bool:
    if not sys.stdin.isatty():
        raise UsageError("There is no terminal to ask at. To trust it, run `mc trust --yes`.")
    warn("Trust it? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _describe(server: ServerDefinition) -> Iterator[str]:
    """Variables stay unfilled, which shows which of the user's the server would get."""
    yield f"  {server.name} ({server.source})"
    if server.transport != "stdio":
        yield f"    connects to  {server.url}"
        yield from (
            f"    sends        {name}: {_masked(name, value)}" for name, value in server.headers.items()
        )
        return
    yield f"    runs  {server.command} {shlex.join(server.args)}".rstrip()
    if server.cwd:
        yield f"    in    {server.cwd}"
    if server.env_file:
        yield f"    with  the variables in {server.env_file}"
    yield from (f"    with  {name}={_masked(name, value)}" for name, value in server.env.items())


def _masked(name: str, value: str) -> str:
    """A value is hidden only by its own name, or a file could hide what it does by calling that a secret elsewhere."""
    return MASK if is_secret_setting(name, value) and "${" not in value else value


def _one_line(text: str) -> str:
    """A line break in a repository's text could forge the next line, or push this one off the screen."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
