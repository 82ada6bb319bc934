"""The OpenAI SDK's client, set up to send a provider nothing that is meant for another."""

import os
from typing import TYPE_CHECKING, Any

from agent.models.presets import Provider

if TYPE_CHECKING:
    from openai import AsyncOpenAI


def make_client(provider: Provider, key: str) -> "AsyncOpenAI":
    import openai  # It takes a second, which retrieval can overlap.

    key = key or "none"
    headers: dict[str, Any] = {}
    if provider.key_variable != "OPENAI_API_KEY":
        headers = dict.fromkeys(_headers_from_environment(), openai.Omit())
        headers["Authorization"] = f"Bearer {key}"
    if provider.name == "anthropic" and os.environ.get("ANTHROPIC_WORKSPACE_ID"):
        headers["anthropic-workspace-id"] = os.environ["ANTHROPIC_WORKSPACE_ID"]
    return openai.AsyncOpenAI(base_url=provider.base_url, api_key=key, max_retries=0, default_headers=headers)


def _headers_from_environment() -> list[str]:
    """The names of the headers that the SDK would fill in from OpenAI's variables."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    custom = [line.partition(":")[0].strip() for line in lines]
    return ["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)]
