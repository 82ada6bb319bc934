"""Shows what `mc trust` would allow a repository to run."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from agent.hooks.config import ParsedHooks
from agent.mcp.config import McpServerConfig, ParsedServers
from cli.render.plain import say
from indexer.common.secrets.detection import is_secret_assignment
from indexer.common.secrets.masking import MASK


def show_what_trust_allows(root: Path, found: ParsedServers, hooks: ParsedHooks) -> None:
    servers = [server for server in found.servers.values() if not server.disabled]
    say(f"Trusting {root} lets language servers run its code outside the sandbox.")
    say("Your own MCP servers then start in it, and its instructions may import Markdown from outside it.")
    say(
        "It also lets mc start these MCP servers, with all of your rights:"
        if servers
        else "It has no MCP server."
    )
    for server in servers:
        say()
        for line in _describe(server):
            say(_escape_unprintable(line))
    if hooks.hooks:
        say("\nThese hooks then run with all of your rights, or under --auto in the sandbox:")
    for hook in hooks.hooks:
        say(_escape_unprintable(f"  {hook.event} {hook.matcher}".rstrip() + f" ({hook.source})"))
        say(_escape_unprintable(f"    runs  {hook.command}"))
    for problem in found.problems + hooks.problems:
        say(f"\n{_escape_unprintable(problem)}")
    say()


def _describe(server: McpServerConfig) -> Iterator[str]:
    """Describe a server. Variables stay unexpanded, to show which of the user's it would receive."""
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
    """Mask a value by its own name only. Otherwise a file could hide a command by declaring it a secret."""
    return MASK if is_secret_assignment(name, value) and "${" not in value else value


def _escape_unprintable(text: str) -> str:
    """Escape line breaks and other unprintables, which could forge a line or scroll this one away."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
