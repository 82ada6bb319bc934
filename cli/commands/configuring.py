"""`mc config`, `mc auth`, `mc approvals` and `mc trust`."""

import getpass
import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from cli.parsing.completion import complete_provider, complete_setting, complete_setting_value
from cli.parsing.parameters import Json
from cli.views.plain import print_json, say, warn
from indexer.common.errors import UsageError
from indexer.common.folders import config_file
from indexer.common.roots import find_root
from indexer.common.settings import (
    DESCRIPTIONS,
    repository_source,
    require_known_setting,
    resolve_settings,
    write_setting,
)

_VERBS = ("get", "set", "unset")  # As other tools spell it: `mc config set NAME VALUE`.
_LONGEST_KEY = 10_000


def config(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME", help="A setting. With none, show all.", autocompletion=complete_setting
        ),
    ] = None,
    values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="VALUE",
            help="Its new value. A list takes several.",
            autocompletion=complete_setting_value,
        ),
    ] = None,
    unset: Annotated[bool, typer.Option("--unset", help="Go back to the default.")] = False,
    repo: Annotated[bool, typer.Option("--repo", help="For this repository only.")] = False,
    as_json: Json = False,
) -> None:
    """Show or change settings.

    Examples:
      mc config
      mc config model ollama:qwen3:8b
      mc config allow_commands "npm test" "pytest -q"
      mc config budget --unset
      mc config --repo check "make test"
    """
    root = find_root(Path.cwd())
    words = [name, *(values or ())] if name else []
    verb = words.pop(0) if name in _VERBS else ""
    setting = words.pop(0).lower().replace("-", "_") if words else ""
    unset = unset or verb == "unset"
    if setting and words and not unset:
        write_setting(setting, words, root if repo else None)
    elif setting and unset and not words:
        write_setting(setting, None, root if repo else None)
    elif words or unset or verb == "set":
        raise UsageError("Use `mc config NAME VALUE` or `mc config NAME --unset`.")
    elif setting:
        require_known_setting(setting, "mc config", UsageError)
    _show_settings(root, setting, as_json, just_set=bool(words), for_repository=repo)


def auth(
    provider: Annotated[
        str | None,
        typer.Argument(
            metavar="PROVIDER", help="With none, show which have a key.", autocompletion=complete_provider
        ),
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Remove the stored key.")] = False,
    as_json: Json = False,
) -> None:
    """Store a provider's key in the system keyring.

    mc asks for the key, or reads it from standard input.

    Examples:
      mc auth
      mc auth deepseek
      mc auth deepseek --delete
    """
    if provider:
        _change_key(provider, delete, as_json)
    else:
        _show_key_sources(as_json)


def approvals(
    remove: Annotated[
        list[str] | None, typer.Option(metavar="PREFIX", help="Ask about this one again. Repeatable.")
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove them all.")] = False,
    as_json: Json = False,
) -> None:
    """Show or remove the commands allowed in this repository.

    To add one, answer r when mc asks about a command.

    Examples:
      mc approvals
      mc approvals --remove "npm test"
    """
    from agent.permissions.allowlist import load_allowlist, save_allowlist

    root = find_root(Path.cwd())
    before = load_allowlist(root)
    removed = before if clear else [prefix.strip() for prefix in remove or ()]
    for prefix in removed:
        if prefix not in before:
            raise UsageError(f"`{prefix}` is not allowed here. `mc approvals` lists what is.")
    left = [prefix for prefix in before if prefix not in removed]
    if removed:
        save_allowlist(root, left)
    if as_json:
        print_json({"root": str(root), "commands": left, "removed": removed})
        return
    for prefix in removed:
        warn(f"Removed `{prefix}`.")
    for prefix in left:
        say(prefix)
    if not left:
        warn("No command is remembered for this repository. `mc config allow_commands` applies to all.")


def trust(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Take the trust back.")] = False,
) -> int:
    """Let this repository start its MCP servers.

    mc shows what would start, and asks. Language servers then also run outside the sandbox.
    Trust lapses when .mcp.json or .cursor/mcp.json changes.

    Examples:
      mc trust
      mc trust --revoke
    """
    from agent.integrations.mcp.sources import repository_servers
    from agent.permissions.trust import grant_trust, is_trusted, read_mcp_configs, revoke_trust
    from cli.views.trust import confirm_trust, show_what_would_start

    root = find_root(Path.cwd())
    if revoke:
        revoke_trust(root)
        say(f"{root} is not trusted. An mc that is already running keeps what it has started.")
        return 0
    files = read_mcp_configs(root)
    show_what_would_start(root, repository_servers(files))
    if is_trusted(root, files):
        say("It is trusted already. `mc trust --revoke` takes that back.")
        return 0
    if not yes and not confirm_trust():
        warn("It is not trusted.")
        return 1
    grant_trust(root, files)
    say("It is trusted, from the next time that mc starts. `mc trust --revoke` takes that back.")
    return 0


def _show_settings(root: Path, only: str, as_json: bool, just_set: bool, for_repository: bool) -> None:
    settings = {name: found for name, found in resolve_settings(root).items() if name == only or not only}
    if for_repository and not only:
        settings = {name: found for name, found in settings.items() if found.source == repository_source()}
    if as_json:
        rows = {name: {"value": value, "source": source} for name, (value, source) in settings.items()}
        print_json({"file": str(config_file()), "settings": rows})
        return
    for name, (value, source) in settings.items():
        say(f"{name} = {json.dumps(value, ensure_ascii=False)}  ({source})")
        if only and not just_set:
            say(f"{DESCRIPTIONS[name]}.")
        if just_set and source.startswith("MC_"):
            warn(f"It is saved, but {source} overrides it.")
        if just_set and source == repository_source() and not for_repository:
            warn(
                f"It is saved, but this repository keeps its own. `mc config --repo {name} --unset` drops that."
            )
    if not settings:
        warn(f"Nothing is set for {root} alone. `mc config --repo NAME VALUE` does that.")
    if not only:
        warn(f"\nThe config file is {config_file()}. `mc config NAME` explains a setting.")


def _show_key_sources(as_json: bool) -> None:
    from agent.models.keys import key_source
    from agent.models.presets import PROVIDERS

    sources = {name: key_source(provider) for name, provider in PROVIDERS.items()}
    if as_json:
        print_json({"providers": sources})
        return
    for name, source in sources.items():
        say(f"{name:<11} {source or 'no key'}")


def _change_key(name: str, delete: bool, as_json: bool) -> None:
    from agent.models.keys import require_keyring, store_key
    from agent.models.presets import PROVIDERS, provider_named

    provider = provider_named(name)
    if provider is None:  # The name is not repeated, as it may be a key.
        raise UsageError(f"That is not a provider. These are: {', '.join(PROVIDERS)}.")
    require_keyring(provider)
    store_key(provider, None if delete else _read_key(provider.name))
    if as_json:
        print_json({"provider": provider.name, "stored": not delete})
    else:
        say(f"{'Deleted' if delete else 'Stored'} the key for {provider.name}.")
    if os.environ.get(provider.key_variable):
        warn(f"{provider.key_variable} is set, and wins over the keyring.")


def _read_key(provider: str) -> str:
    try:
        if sys.stdin.isatty():
            key = getpass.getpass(f"Key for {provider} (not shown): ")
        else:
            key = sys.stdin.readline(_LONGEST_KEY)
    except EOFError:
        key = ""
    if len(key.split()) != 1:
        raise UsageError("A key is one word. Nothing was stored.")
    return key.strip()
