"""`mc config` and `mc auth`."""

import getpass
import json
import os
import sys
from argparse import Namespace

from cli.views.plain import print_json, say, warn
from indexer.base.errors import UsageError
from indexer.base.folders import config_file
from indexer.base.settings import MEANINGS, require_known, resolve, write_setting


def config(arguments: Namespace) -> None:
    words = [arguments.name, *arguments.values] if arguments.name else []
    verb = words.pop(0) if words[:1] in (["set"], ["get"], ["unset"]) else ""  # As other tools spell it.
    name, values = words[0].lower().replace("-", "_") if words else "", words[1:]
    if arguments.unset or verb == "unset" or verb == "set" or values:
        unset = arguments.unset or verb == "unset"
        if not name or bool(values) == unset:
            raise UsageError("Use `mc config NAME VALUE` or `mc config NAME --unset`.")
        write_setting(name, None if unset else values)
    elif name:
        require_known(name, "mc config", UsageError)
    settings = {key: found for key, found in resolve().items() if key == name or not name}
    if arguments.json:
        rows = {key: {"value": value, "source": source} for key, (value, source) in settings.items()}
        print_json({"file": str(config_file()), "settings": rows})
        return
    for key, (value, source) in settings.items():
        say(f"{key} = {json.dumps(value, ensure_ascii=False)}  ({source})")
        if name and not values:
            say(f"{MEANINGS[key]}.")
        if values and source.startswith("MC_"):
            warn(f"It is saved, but {source} overrides it.")
    if not name:
        warn(f"\nThe config file is {config_file()}. `mc config NAME` explains a setting.")


def auth(arguments: Namespace) -> None:
    from agent.models.keys import require_keyring, store_key, stored_key
    from agent.models.presets import PROVIDERS, provider_named

    if not arguments.provider:
        sources = {
            name: item.key_variable
            if os.environ.get(item.key_variable)
            else "keyring"
            if stored_key(item)
            else None
            for name, item in PROVIDERS.items()
        }
        if arguments.json:
            print_json({"providers": sources})
        else:
            say("\n".join(f"{name:<11} {source or 'no key'}" for name, source in sources.items()))
        return
    provider = provider_named(arguments.provider)
    if provider is None:
        raise UsageError(f"That is not a provider. These are: {', '.join(PROVIDERS)}.")  # It may be a key.
    require_keyring(provider)
    store_key(provider, None if arguments.delete else _read_key(provider.name))
    if arguments.json:
        print_json({"provider": provider.name, "stored": not arguments.delete})
    else:
        say(f"{'Deleted' if arguments.delete else 'Stored'} the key for {provider.name}.")
    if os.environ.get(provider.key_variable):
        warn(f"{provider.key_variable} is set, and wins over the keyring.")


def _read_key(provider: str) -> str:
    try:
        key = (
            getpass.getpass(f"Key for {provider} (not shown): ")
            if os.isatty(0)
            else sys.stdin.readline(10_000)
        )
    except EOFError:
        key = ""
    if len(key.split()) != 1:
        raise UsageError("A key is one word. Nothing was stored.")
    return key.strip()
