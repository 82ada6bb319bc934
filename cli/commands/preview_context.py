"""The part of `mc context` that needs an agent. It is apart from `run_agent.py`, which also imports rich."""

import asyncio
from contextlib import aclosing
from pathlib import Path

from agent.agent import Agent
from agent.conversation.history import Conversation
from agent.conversation.inputs import UserPrompt
from agent.index import AsyncIndex
from agent.permissions.policy import Policy
from agent.session import Session
from indexer.client import IndexClient
from indexer.common.paths import relative_folder
from indexer.common.settings import Settings
from indexer.protocol import CodeContext, GetContext


def preview_context(client: IndexClient, settings: Settings, request: GetContext) -> CodeContext:
    """Return the code that a new conversation would be sent, which depends on the model's window."""

    async def preview() -> CodeContext:
        folder = relative_folder(client.root, Path.cwd())
        session = Session.open(
            Conversation(client.root), settings, Policy(), folder=folder, start_mcp_servers=False
        )
        async with aclosing(Agent(session)) as agent:
            prompt = UserPrompt(request.question, request.pins, terms=request.terms)
            return await agent.preview_context(prompt, AsyncIndex(client))

    return asyncio.run(preview())
