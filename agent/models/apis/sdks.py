"""The SDKs' clients, set up to send a provider nothing that is meant for another."""

import os
from typing import TYPE_CHECKING, Any

import httpx2

from agent.models.presets import Provider

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from openai import AsyncOpenAI

_TIMEOUT = httpx2.Timeout(None, connect=15)  # mc times a reply itself, as keep-alives would reset a socket's.


def openai_client(provider: Provider, key: str, http: httpx2.AsyncClient) -> "AsyncOpenAI":
    import openai

    key = key or "none"
    headers: dict[str, Any] = {}
    if provider.key_variable != "OPENAI_API_KEY":
        headers = dict.fromkeys(_headers_from_environment(), openai.Omit())
        headers["Authorization"] = f"Bearer {key}"
    return openai.AsyncOpenAI(
        base_url=provider.base_url,
        api_key=key,
        max_retries=0,
        timeout=_TIMEOUT,
        default_headers=headers | workspace_header(provider),
        default_query=provider.query,
        http_client=http,
    )


def anthropic_client(provider: Provider, key: str, http: httpx2.AsyncClient) -> "AsyncAnthropic":
    import anthropic

    return anthropic.AsyncAnthropic(
        base_url=provider.origin,  # This SDK adds /v1 itself.
        api_key=key or "none",
        max_retries=0,
        timeout=_TIMEOUT,
        default_headers=workspace_header(provider),
        default_query=provider.query,
        open_telemetry=False,
        http_client=http,
    )


def workspace_header(provider: Provider) -> dict[str, str]:
    workspace = os.environ.get("ANTHROPIC_WORKSPACE_ID")
    return {"anthropic-workspace-id": workspace} if workspace and provider.name == "anthropic" else {}


def _headers_from_environment() -> list[str]:
    """The names of the headers that the SDK would fill in from OpenAI's variables."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    custom = [line.partition(":")[0].strip() for line in lines]
    return ["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)]
