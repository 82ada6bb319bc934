"""The names of a server's models, for the user to choose from."""

import re
from difflib import get_close_matches
from functools import partial

from agent.models.facts.catalogue import names_sold_by
from agent.models.facts.server import Server
from agent.tasks import run_in_daemon_thread

_NOT_FOR_CHAT = re.compile(
    r"embed|rerank|tts|whisper|transcribe|audio|realtime|\blive\b|image|dall-e|moderation|sora|veo|"
    r"^(text|davinci|babbage|curie|ada|ft|claude-v1)\b"
)
_PATIENCE = 10  # Seconds.


async def served_names(server: Server) -> list[str]:
    """The newest first. Empty if the server keeps no list."""
    listed = sorted(await server.listed_models(_PATIENCE), key=lambda model: -model["created"].count)
    names = (model["id"].text.removeprefix("models/") for model in listed)
    return [name for name in names if name.isprintable()]


async def offered_names(server: Server) -> list[str]:
    """Those that the server lists, or else those that the catalogue has for it."""
    return await served_names(server) or await run_in_daemon_thread(
        partial(names_sold_by, server.endpoint.provider)
    )


def for_chat(names: list[str]) -> list[str]:
    return [name for name in names if not _NOT_FOR_CHAT.search(name.lower())]


def nearest_if_absent(name: str, served: list[str]) -> list[str]:
    """Nothing if the list has the name, or a version of which it is the alias."""
    wanted = name.removeprefix("models/").lower()
    forms = re.compile(rf"{re.escape(wanted.removesuffix('-latest'))}(:latest|-latest|-\d{{4}}-?\d\d-?\d\d)?")
    if any(forms.fullmatch(listed.lower()) for listed in served):
        return []
    return get_close_matches(name, served, n=3) or get_close_matches(name, served, n=3, cutoff=0)
