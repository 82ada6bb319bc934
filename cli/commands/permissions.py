"""`mc approvals` and `mc trust`."""

import sys
from typing import Annotated

import typer

from cli.commands.options import JsonFlag
from cli.inputs import confirm, current_root
from cli.render.plain import print_json, say, warn
from indexer.common.errors import UsageError


def approvals(
    remove: Annotated[
        list[str] | None, typer.Option(metavar="PREFIX", help="Remove this saved prefix. Repeatable.")
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove them all.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show or remove the commands allowed in this repository.

    To add one, answer r when mc asks about a command.

    Examples:
      mc approvals
      mc approvals --remove "npm test"
    """
    from agent.permissions.allowlist import load_allowlist, update_allowlist

    root = current_root()
    allowed = load_allowlist(root)
    removed = allowed if clear else [prefix.strip() for prefix in remove or ()]
    for prefix in removed:
        if prefix not in allowed:
            raise UsageError(f"`{prefix}` is not allowed here. `mc approvals` lists what is.")
    remaining = [prefix for prefix in allowed if prefix not in removed]
    if removed:
        update_allowlist(root, removed=removed)
    if as_json:
        print_json({"root": str(root), "commands": remaining, "removed": removed})
        return
    for prefix in removed:
        warn(f"Removed `{prefix}`.")
    for prefix in remaining:
        say(prefix)
    if not remaining:
        warn("No command is remembered for this repository. `mc config allow_commands` applies to all.")


def trust(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Stop trusting it.")] = False,
) -> int:
    """Let this repository start its MCP servers and hooks.

    mc shows what would start, and asks. Language servers then also run outside the sandbox.
    Trust ends when its servers or hooks change.

    Examples:
      mc trust
      mc trust --revoke
    """
    from agent.hooks.config import parse_repository_hooks
    from agent.mcp.config import parse_repository_servers
    from agent.permissions.trust import grant_trust, is_trusted, read_repository_configs, revoke_trust
    from cli.render.trust import show_what_trust_allows

    root = current_root()
    if revoke:
        revoke_trust(root)
        say(f"{root} is not trusted. An mc that is already running keeps what it has started.")
        return 0
    files = read_repository_configs(root)
    show_what_trust_allows(root, parse_repository_servers(files), parse_repository_hooks(files))
    if is_trusted(root, files):
        say("It is trusted already. `mc trust --revoke` undoes that.")
        return 0
    if not yes and not sys.stdin.isatty():
        raise UsageError("There is no terminal to ask at. To trust it, run `mc trust --yes`.")
    if not yes and not confirm("Trust it?"):
        warn("It is not trusted.")
        return 1
    grant_trust(root, files)
    say("It is trusted, from the next time that mc starts. `mc trust --revoke` undoes that.")
    return 0
