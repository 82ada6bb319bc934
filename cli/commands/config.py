"""`mc config` and `mc auth`."""

import getpass
import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from cli.commands.options import JsonFlag, complete_model, complete_provider
from cli.inputs import current_root
from cli.render.plain import print_json, say, warn
from indexer.common.errors import UsageError
from indexer.common.folders import config_file
from indexer.common.settings import (
    CHOICES,
    DESCRIPTIONS,
    repository_setting_origin,
    require_known_setting,
    resolve_settings,
    write_setting,
)

_MAX_KEY_LENGTH = 10_000


def _complete_name() -> list[tuple[str, str]]:
    return list(DESCRIPTIONS.items())


def _complete_value(ctx: typer.Context, incomplete: str) -> list[str]:
    if ctx.params["values"]:
        return []
    name = ctx.params["name"] or ""
    return complete_model(incomplete) if name.endswith("model") else list(CHOICES.get(name, ()))


def config(
    name: Annotated[
        str | None,
        typer.Argument(metavar="NAME", help="A setting. With none, show all.", autocompletion=_complete_name),
    ] = None,
    values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="VALUE",
            help="Its new value. A list takes several.",
            autocompletion=_complete_value,
        ),
    ] = None,
    unset: Annotated[bool, typer.Option("--unset", help="Restore the default.")] = False,
    repo: Annotated[bool, typer.Option("--repo", help="For this repository only.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show or change settings.

    Examples:
      mc config
      mc config model ollama:qwen3:8b
      mc config allow_commands "npm test" "pytest -q"
      mc config budget --unset
      mc config --repo check "make test"
    """
    root = current_root()
    setting = (name or "").lower().replace("-", "_")
    if values or unset:
        if not setting or (values and unset):
            raise UsageError("Use `mc config NAME VALUE` or `mc config NAME --unset`.")
        write_setting(setting, values, root if repo else None)
    elif setting:
        require_known_setting(setting, "mc config", UsageError)
    _show_settings(root, setting, as_json, just_set=bool(values), for_repository=repo)


def _show_settings(root: Path, setting: str, as_json: bool, just_set: bool, for_repository: bool) -> None:
    settings = {
        name: found for name, found in resolve_settings(root).items() if name == setting or not setting
    }
    if for_repository and not setting:
        settings = {
            name: found for name, found in settings.items() if found.source == repository_setting_origin()
        }
    if as_json:
        rows = {name: {"value": value, "source": source} for name, (value, source) in settings.items()}
        print_json({"file": str(config_file()), "settings": rows})
        return
    for name, (value, source) in settings.items():
        say(f"{name} = {json.dumps(value, ensure_ascii=False)}  ({source})")
        if setting and not just_set:
            say(f"{DESCRIPTIONS[name]}.")
        if just_set and source.startswith("MC_"):
            warn(f"It is saved, but {source} overrides it.")
        if just_set and source == repository_setting_origin() and not for_repository:
            warn(
                f"It is saved, but this repository overrides it. To undo: `mc config --repo {name} --unset`."
            )
    if not settings:
        warn(f"Nothing is set for {root} alone. `mc config --repo NAME VALUE` does that.")
    if not setting:
        warn(f"\nThe config file is {config_file()}. `mc config NAME` explains a setting.")


def auth(
    provider: Annotated[
        str | None,
        typer.Argument(
            metavar="PROVIDER", help="With none, show which have a key.", autocompletion=complete_provider
        ),
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Remove the stored key.")] = False,
    as_json: JsonFlag = False,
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


def _show_key_sources(as_json: bool) -> None:
    from agent.models.providers import PROVIDERS, key_source

    sources = {name: key_source(provider) for name, provider in PROVIDERS.items()}
    if as_json:
        print_json({"providers": sources})
        return
    for name, source in sources.items():
        say(f"{name:<11} {source or 'no key'}")


def _change_key(name: str, delete: bool, as_json: bool) -> None:
    from agent.models.providers import PROVIDERS, find_provider, require_keyring, store_key

    provider = find_provider(name)
    if provider is None:  # Do not echo the name: it may be a key.
        raise UsageError(f"That is not a provider. These are: {', '.join(PROVIDERS)}.")
    require_keyring(provider)
    store_key(provider, None if delete else _read_key(provider.name))
    if as_json:
        print_json({"provider": provider.name, "stored": not delete})
    else:
        say(f"{'Deleted' if delete else 'Stored'} the key for {provider.name}.")
    if os.environ.get(provider.key_variable):
        warn(f"{provider.key_variable} is set, and overrides the keyring.")


def _read_key(provider: str) -> str:
    try:
        if sys.stdin.isatty():
            key = getpass.getpass(f"Key for {provider} (not shown): ")
        else:
            key = sys.stdin.readline(_MAX_KEY_LENGTH)
    except EOFError:
        key = ""
    if len(key.split()) != 1:
        raise UsageError("A key is one word. Nothing was stored.")
    return key.strip()
