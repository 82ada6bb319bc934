"""Choosing a model at the terminal: a provider, its key if it needs one, and one of its models."""

import os
from contextlib import aclosing
from functools import partial

from rich.text import Text

from agent.models.keys import key_source, require_keyring, store_key
from agent.models.presets import PROVIDERS, Provider, provider_named, resolve_endpoint
from agent.tasks import run_in_daemon_thread
from cli.views.chat.terminal import PlainTerminal
from cli.views.plain import inert
from indexer.common.errors import McError, describe_error
from indexer.common.settings import Settings, write_setting

_OWN_SERVER = "server"  # The one at OPENAI_BASE_URL.
_MOST_LISTED = 12


class ModelChooser:
    """Nothing is contacted until the user has picked a provider."""

    def __init__(self, terminal: PlainTerminal, settings: Settings) -> None:
        self._terminal = terminal
        self._console = terminal.screen.out
        self._settings = settings

    async def choose(self) -> str:
        """The model's name, which is saved. Empty if the user skips."""
        choices = await self._offer_providers()
        while answer := await self._terminal.ask("Provider (Enter skips):", choices):
            if (" " in answer or answer.startswith("/")) and not provider_named(answer):
                self._terminal.inbox.lines.append(answer)  # It is a request or a command.
                break
            prefix, _, model = answer.partition(":")
            if model and provider_named(prefix):
                return self._save(answer)
            provider = provider_named(_picked(answer, choices))
            if not provider and _picked(answer, choices) not in choices:
                self._say(f"Type a number from 1 to {len(choices)}, or a name.", "red")
                continue
            try:
                if name := await self._choose_from(provider):
                    return self._save(name)
            except (McError, OSError) as error:
                self._say(describe_error(error), "red")
        return ""

    def _save(self, name: str) -> str:
        try:
            write_setting("model", [name])
        except (McError, OSError) as error:
            self._say(f"{name} is used, but not saved. {describe_error(error)}", "yellow")
        else:
            self._say(f"Saved {name} as your model. /model NAME tries another.")
        return name

    async def _offer_providers(self) -> list[str]:
        rows = {name: await self._state_of(provider) for name, provider in PROVIDERS.items()}
        if os.environ.get("OPENAI_BASE_URL"):
            rows[_OWN_SERVER] = Text("the one at OPENAI_BASE_URL", "dim")
        self._say("Choose a model. Without one, mc only shows the code that it finds.\n", "")
        for number, (name, state) in enumerate(rows.items(), 1):
            self._console.print(Text.assemble((f"{number:>4}  ", "cyan"), f"{name:<12}", state))
        self._console.print()
        return list(rows)

    async def _state_of(self, provider: Provider) -> Text:
        if source := await run_in_daemon_thread(partial(key_source, provider)):
            return Text(f"✓ key is set ({source})", "green")
        return Text("needs a key" if provider.needs_key else "runs on your machine", "dim")

    async def _choose_from(self, provider: Provider | None) -> str:
        """None stands for the server at OPENAI_BASE_URL."""
        from agent.models.facts.names import for_chat, offered_names
        from agent.models.facts.server import Server

        prefix = f"{provider.name}:" if provider else ""
        endpoint = resolve_endpoint(f"{prefix}NAME", self._settings)
        provider = endpoint.provider
        new_key = ""
        if provider.needs_key and not await run_in_daemon_thread(partial(key_source, provider)):
            new_key = await self._terminal.ask(f"Key for {provider.name} (Enter goes back):", is_secret=True)
            if not new_key:
                return ""
            if len(new_key.split()) > 1 or not (new_key.isascii() and new_key.isprintable()):
                raise McError("A key is one word of plain letters, digits and signs. Nothing was stored.")
        async with aclosing(await Server.open(endpoint, new_key)) as server:
            names = for_chat(await offered_names(server))
        if new_key:  # Only now, when the server has not refused it.
            await run_in_daemon_thread(partial(self._keep_key, provider, new_key))
        name = await self._ask_for_model(names)
        return prefix + name.removeprefix(prefix) if name else ""

    def _keep_key(self, provider: Provider, key: str) -> None:
        try:
            require_keyring(provider)
            store_key(provider, key)
        except McError:
            os.environ[provider.key_variable] = key  # No command inherits this variable.
            self._say(
                f"There is no keyring, so the key lasts for this run. Next time, set {provider.key_variable}.",
                "yellow",
            )
        else:
            self._say("The key is in your system's keyring.")

    async def _ask_for_model(self, names: list[str]) -> str:
        from agent.models.facts.names import nearest_if_absent

        self._console.print()
        for number, name in enumerate(names[:_MOST_LISTED], 1):
            self._console.print(Text.assemble((f"{number:>4}  ", "cyan"), inert(name)))
        if len(names) > _MOST_LISTED:
            self._say(f"      and {len(names) - _MOST_LISTED} more: type part of a name to see them")
        if not names:
            self._say("The server lists no model. Type the name of one.")
        self._console.print()
        doubted = ""
        while answer := await self._terminal.ask("Model (Enter goes back):", names):
            name = _picked(answer, names[:_MOST_LISTED])
            if name not in names and (name.isdecimal() or name.startswith("/") or " " in name):
                self._say("Type a number from the list, or a name.", "red")
            elif name != doubted and (nearest := nearest_if_absent(name, names)):
                doubted = name
                self._say(
                    f"That is not listed. The nearest: {', '.join(nearest)}. Type it again to use it.",
                    "yellow",
                )
            else:
                return name
        return ""

    def _say(self, text: str, style: str = "dim") -> None:
        self._console.print(Text(inert(text), style))


def _picked(answer: str, choices: list[str]) -> str:
    """The choice that a number stands for. Any other answer stands for itself."""
    return {str(number): choice for number, choice in enumerate(choices, 1)}.get(answer, answer)
