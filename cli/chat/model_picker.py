"""The menu in which a user of the chat chooses a first model."""

import os

from rich.text import Text

from agent.models.providers import PROVIDERS, Provider, find_provider, key_source, resolve_endpoint, store_key
from agent.tasks import run_in_daemon_thread
from cli.chat.terminal import PlainTerminal
from cli.render.plain import escape_controls
from indexer.common.errors import McError, describe_error
from indexer.common.settings import Settings, write_setting

_CUSTOM_SERVER = "server"  # The one at OPENAI_BASE_URL.
_MAX_LISTED_MODELS = 12


class ModelPicker:
    """Asks for a provider, its key and a model. No server is contacted until a provider is picked."""

    def __init__(self, terminal: PlainTerminal, settings: Settings) -> None:
        self._terminal = terminal
        self._settings = settings

    async def pick(self) -> str:
        """Save and return the chosen model's name, or return nothing if the user skips."""
        choices = await self._list_providers()
        while answer := await self._terminal.ask("Provider (Enter skips):", choices):
            if (" " in answer or answer.startswith("/")) and not find_provider(answer):
                self._terminal.inbox.lines.append(answer)  # It is a request or a command.
                break
            prefix, _, model = answer.partition(":")
            if model and find_provider(prefix):
                return self._save(answer)
            choice = _resolve_choice(answer, choices)
            provider = find_provider(choice)
            if not provider and choice not in choices:
                self._terminal.say(f"Type a number from 1 to {len(choices)}, or a name.", "red")
                continue
            try:
                if name := await self._pick_from_provider(provider):
                    return self._save(name)
            except (McError, OSError) as error:
                self._terminal.say(describe_error(error), "red")
        return ""

    def _save(self, name: str) -> str:
        try:
            write_setting("model", [name])
        except (McError, OSError) as error:
            self._terminal.say(f"{name} is used, but not saved. {describe_error(error)}", "yellow")
        else:
            self._terminal.say(f"Saved {name} as your model. /model NAME tries another.")
        return name

    async def _list_providers(self) -> list[str]:
        rows = {}
        for name, provider in PROVIDERS.items():
            if source := await run_in_daemon_thread(key_source, provider):
                rows[name] = Text(f"✓ key is set ({source})", "green")
            else:
                rows[name] = Text("needs a key" if provider.needs_key else "runs on your machine", "dim")
        if os.environ.get("OPENAI_BASE_URL"):
            rows[_CUSTOM_SERVER] = Text("the one at OPENAI_BASE_URL", "dim")
        self._terminal.say("Choose a model. Without one, mc only shows the code that it finds.\n", "")
        for number, (name, state) in enumerate(rows.items(), 1):
            self._terminal.print_choice(number, f"{name:<12}", state)
        self._terminal.print()
        return list(rows)

    async def _pick_from_provider(self, provider: Provider | None) -> str:
        """Ask for a key if needed, and for a model. None is the server at OPENAI_BASE_URL."""
        from agent.models.catalog import available_chat_models

        prefix = f"{provider.name}:" if provider else ""
        endpoint = resolve_endpoint(f"{prefix}NAME", self._settings)
        provider = endpoint.provider
        new_key = ""
        if provider.needs_key and not await run_in_daemon_thread(key_source, provider):
            new_key = await self._terminal.ask(f"Key for {provider.name} (Enter goes back):", is_secret=True)
            if not new_key:
                return ""
            if len(new_key.split()) > 1 or not (new_key.isascii() and new_key.isprintable()):
                raise McError("A key is one word of plain letters, digits and signs. Nothing was stored.")
        names = await available_chat_models(endpoint, new_key)
        if new_key:  # Stored only after the server has accepted it.
            await run_in_daemon_thread(self._save_key, provider, new_key)
        name = await self._ask_for_model(names)
        return prefix + name.removeprefix(prefix) if name else ""

    def _save_key(self, provider: Provider, key: str) -> None:
        try:
            store_key(provider, key)
        except McError:
            os.environ[provider.key_variable] = key  # No command inherits this variable.
            self._terminal.say(
                f"There is no keyring, so the key lasts for this run. Next time, set {provider.key_variable}.",
                "yellow",
            )
        else:
            self._terminal.say("The key is in your system's keyring.")

    async def _ask_for_model(self, names: list[str]) -> str:
        from agent.models.catalog import suggest_model_names

        self._terminal.print()
        for number, name in enumerate(names[:_MAX_LISTED_MODELS], 1):
            self._terminal.print_choice(number, escape_controls(name))
        if unlisted := names[_MAX_LISTED_MODELS:]:
            self._terminal.say(f"      and {len(unlisted)} more: type part of a name to see them")
        if not names:
            self._terminal.say("The server lists no model. Type the name of one.")
        self._terminal.print()
        unlisted_name = ""
        while answer := await self._terminal.ask("Model (Enter goes back):", names):
            name = _resolve_choice(answer, names[:_MAX_LISTED_MODELS])
            if name not in names and (name.isdecimal() or name.startswith("/") or " " in name):
                self._terminal.say("Type a number from the list, or a name.", "red")
            elif name != unlisted_name and (nearest := suggest_model_names(name, names)):
                unlisted_name = name
                self._terminal.say(
                    f"That is not listed. The nearest: {', '.join(nearest)}. Type it again to use it.",
                    "yellow",
                )
            else:
                return name
        return ""


def _resolve_choice(answer: str, choices: list[str]) -> str:
    """Return the choice that a number refers to, or else the answer itself."""
    return {str(number): choice for number, choice in enumerate(choices, 1)}.get(answer, answer)
