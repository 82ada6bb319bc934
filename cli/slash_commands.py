"""The slash commands that every interactive front end offers: the terminal chat, and editors over ACP."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple, Protocol

from agent.agent import Agent
from agent.events import Emit
from agent.prompts import DRAFT_INSTRUCTIONS
from indexer.common.errors import UsageError
from indexer.common.settings import EFFORTS
from indexer.common.text import pluralize


class SlashCommand(NamedTuple):
    description: str
    # Receives the rest of the line. A handler that is not async may run while a turn is in progress.
    run: Callable[[str], Awaitable[None] | None]
    usage: str = ""  # What may follow the command's name.


class Frontend(Protocol):
    """What the shared commands need from the chat or the editor that runs them."""

    async def run_turn(self, request: str) -> None: ...

    async def choose_model(self) -> None:
        """Help the user to name a first model."""

    def say(self, text: str) -> None: ...

    def turn_emitter(self) -> Emit:
        """Return a function that shows a turn's events."""

    def review_emitter(self) -> AbstractContextManager[Emit]:
        """Provide a function that shows a review's events."""


def shared_commands(agent: Agent, frontend: Frontend) -> dict[str, SlashCommand]:
    async def review(line: str) -> None:
        from agent.review.run import review_change

        base, _, focus = line.partition("--focus")
        with frontend.review_emitter() as emit:
            await review_change(agent, base.strip(), emit, focus.lstrip("= ").strip("\"'"), keep=True)

    async def model(name: str) -> None:
        if not (name or agent.model_name):
            await frontend.choose_model()
            return
        selected = await (agent.switch_model(name) if name else agent.connect())
        frontend.say(f"{selected.endpoint.label}, with a window of {selected.info.window:,} tokens.")
        if assumptions := selected.take_assumption_notice():
            frontend.say(assumptions)

    async def effort(level: str) -> None:
        if level and level.lower() not in (*EFFORTS, "default"):
            raise UsageError(f"The efforts are {', '.join(EFFORTS)} and default.")
        if level:
            await agent.set_effort(level.lower().removeprefix("default"))
        frontend.say(
            f"Effort: {agent.settings.effort or 'default'}. The levels are {', '.join(EFFORTS)} and default."
        )

    async def mcp(line: str) -> None:
        match line.split(maxsplit=1):
            case ["login", name]:
                await agent.mcp_sign_in(name, lambda url: frontend.say(f"Sign in at {url}"))
            case ["logout", name]:
                await agent.mcp_sign_out(name)
            case [_, *_]:
                raise UsageError("Give `/mcp`, `/mcp login NAME` or `/mcp logout NAME`.")
        rows = [
            f"{server.name} ({server.source}): {server.state.replace('_', ' ')}. "
            + (server.problem or pluralize(len(server.tools), "tool"))
            for server in await agent.mcp_status()
        ]
        rows += agent.session.mcp.warnings
        frontend.say(agent.mask("\n".join(rows)) or "No MCP server is set up. Add one to mc's config file.")

    async def compact(focus: str) -> None:
        await agent.compact(focus, frontend.turn_emitter())

    async def init(instructions: str) -> None:
        if not agent.model_name:
            raise UsageError("/init needs a model. /model chooses one.")
        await frontend.run_turn(f"{DRAFT_INSTRUCTIONS}\n{instructions}".strip())

    return {
        "/review": SlashCommand("Review the change, or the work since BASE", review, "[BASE] [--focus TEXT]"),
        "/model": SlashCommand("Show the model, or switch to another", model, "[NAME]"),
        "/effort": SlashCommand("Show how hard the model thinks, or set it", effort, "[LEVEL]"),
        "/compact": SlashCommand("Summarise the conversation", compact, "[WHAT TO KEEP]"),
        "/mcp": SlashCommand("Show the MCP servers, or sign in to one", mcp, "[login|logout NAME]"),
        "/init": SlashCommand("Have the model draft an AGENTS.md", init, "[WHAT TO SAY]"),
    }


def with_skills(
    commands: dict[str, SlashCommand], agent: Agent, frontend: Frontend
) -> dict[str, SlashCommand]:
    """Return `commands`, followed by one for each skill whose name is not taken."""

    async def run_skill(name: str, arguments: str) -> None:
        await frontend.run_turn(f"/{name} {arguments}".strip())

    return commands | {
        f"/{name}": SlashCommand(skill.description, partial(run_skill, name))
        for name, skill in agent.skills.items()
        if f"/{name}" not in commands
    }
