"""One named model: its server, its window, and requests that are retried when that can help."""

import os
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor

from agent.cancel import Cancellation
from agent.events import Event, Notice, Text
from agent.models.chat import ChatApi
from agent.models.failures import Transient, classify
from agent.models.keys import find_key
from agent.models.presets import resolve_endpoint
from agent.models.probes import ServerFacts
from agent.models.protocol import Api, Reply, Request
from agent.models.responses import ResponsesApi
from indexer.base.errors import McError
from indexer.base.secrets import MASK
from indexer.base.settings import Settings
from indexer.base.text import encodable

_RETRIES = 3
_LONGEST_WAIT = 120


class Model:
    def __init__(self, name: str, settings: Settings) -> None:
        self.endpoint = resolve_endpoint(name, settings)
        self.key = find_key(self.endpoint)
        self._api = ThreadPoolExecutor(1).submit(self._connect)  # The SDK takes a second to import.
        facts = ServerFacts(self.endpoint, self.key)
        self.window = facts.window(settings)
        self.drops_tools = facts.drops_tools

    def ask(self, request: Request, cancel: Cancellation) -> Generator[Event, None, Reply]:
        attempt = 0
        while True:
            try:
                for item in cancel.guard(self._api.result().stream(request)):
                    if isinstance(item, Reply):
                        item.message.text = encodable(item.message.text)
                        return item
                    if item:
                        yield Text(encodable(item))
            except Exception as error:
                failure = classify(error, self.endpoint)
                if self.key:  # Some servers quote it back.
                    failure.args = (
                        str(failure).replace(self.key, MASK) if len(self.key) > 7 else str(failure),
                    )
                if not isinstance(failure, Transient) or attempt == _RETRIES:
                    raise failure from None
                if failure.delay > _LONGEST_WAIT:
                    raise McError(f"{failure} It asks for a wait of {failure.delay:.0f} s.") from None
                delay, attempt = failure.delay or 0.5 * 3**attempt, attempt + 1
                yield Notice(f"{failure} Trying again in {delay:g} s.")
                cancel.wait(delay)

    def _connect(self) -> Api:
        import openai

        provider, headers = self.endpoint.provider, dict[str, str | openai.Omit]()
        if provider.key_variable != "OPENAI_API_KEY":  # The SDK adds these from the environment.
            extra = [
                line.partition(":")[0].strip()
                for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            ]
            headers = dict.fromkeys(
                filter(None, ["OpenAI-Organization", "OpenAI-Project", *extra]), openai.Omit()
            )
            headers["Authorization"] = f"Bearer {self.key or 'none'}"
        if provider.name == "anthropic" and os.environ.get("ANTHROPIC_WORKSPACE_ID"):
            headers["anthropic-workspace-id"] = os.environ["ANTHROPIC_WORKSPACE_ID"]
        client = openai.OpenAI(
            base_url=provider.base_url,
            api_key=self.key or "none",
            max_retries=0,
            default_headers=headers,  # type: ignore[arg-type]
        )
        return (ResponsesApi if provider.api == "responses" else ChatApi)(client, self.endpoint)
