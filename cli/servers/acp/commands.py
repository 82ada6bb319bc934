"""The slash commands that an editor offers. They come back as the text of a prompt."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NamedTuple

from acp import schema

from agent.agent import Agent
from agent.conversation.inputs import UserPrompt
from agent.events import Emit, Notice
from agent.prompts import DRAFT_INSTRUCTIONS
from agent.review.run import review_change


class _Command(NamedTuple):
    meaning: str
    hint: str  # What may follow its name.
    run: Callable[
        [Agent, UserPrompt, Emit], Awaitable[None]
    ]  # The prompt's question is the rest of the line.


async def run_prompt(agent: Agent, prompt: UserPrompt, emit: Emit) -> None:
    word, *rest = prompt.question.split(maxsplit=1) or [""]
    if word.startswith("/") and (command := _COMMANDS.get(word[1:])):
        await command.run(agent, replace(prompt, question="".join(rest)), emit)
    else:
        await agent.run_turn(prompt, emit)


def offered_commands(agent: Agent) -> schema.AvailableCommandsUpdate:
    rows = {name: (command.meaning, command.hint) for name, command in _COMMANDS.items()}
    rows = {name: (skill.description, "") for name, skill in agent.session.skills.items()} | rows
    commands = [
        schema.AvailableCommand(
            name=name,
            description=meaning,
            input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint)),
        )
        for name, (meaning, hint) in rows.items()
    ]
    return schema.AvailableCommandsUpdate(available_commands=commands)


async def _compact(agent: Agent, prompt: UserPrompt, emit: Emit) -> None:
    await agent.compact(prompt.question, emit)


async def _init(agent: Agent, prompt: UserPrompt, emit: Emit) -> None:
    await agent.run_turn(replace(prompt, question=f"{DRAFT_INSTRUCTIONS}\n{prompt.question}".strip()), emit)


async def _model(agent: Agent, prompt: UserPrompt, emit: Emit) -> None:
    if prompt.question:
        await agent.switch_model(prompt.question)
    emit(Notice(f"The model is {agent.model_name}." if agent.model_name else "No model is named."))


async def _review(agent: Agent, prompt: UserPrompt, emit: Emit) -> None:
    await review_change(agent, prompt.question, emit, keep=True)


_COMMANDS = {
    "review": _Command(
        "Review the uncommitted change, or the work since a base", "a branch or a commit", _review
    ),
    "compact": _Command("Summarise the conversation", "what to keep", _compact),
    "init": _Command("Have the model draft an AGENTS.md", "what it should say", _init),
    "model": _Command("Show the model, or switch", "PROVIDER:NAME", _model),
}
