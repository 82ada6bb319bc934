"""What `mc ask` and `mc chat` do around a turn: create the agent, confirm a plan, and offer to keep servers."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from agent.agent import Agent
from agent.conversation.history import Conversation
from agent.conversation.images import image_from_file
from agent.conversation.inputs import UserPrompt
from agent.conversation.storage import find_conversation, load_conversation
from agent.events import Done
from agent.execution.jobs import Job
from agent.permissions.modes import Mode
from agent.permissions.policy import Policy
from agent.prompts import CARRY_OUT_EDITED_PLAN, CARRY_OUT_PLAN, REVISE_EDITED_PLAN
from agent.session import Session
from cli.event_loop import cancel_on_ctrl_c
from cli.inputs import expand_user_path, parse_pins
from cli.invocation import AgentOptions
from cli.render.approval import ask_approval, ask_question
from cli.render.plain import is_yes, warn
from cli.render.prompter import (
    Prompter,
    answer_word,
    has_tty,
    is_too_short_for_message,
    open_tty,
    parse_refusal,
)
from indexer.common.errors import McError, UsageError
from indexer.common.paths import relative_folder
from indexer.common.settings import load_settings

PlanAnswer = Literal["yes", "auto", "edit", "no"]

_PLAN_ANSWERS: tuple[PlanAnswer, ...] = ("yes", "auto", "edit", "no")
_MODE_HINTS: dict[Mode, str] = {"ask": "asking first", "auto": "in the sandbox", "yes": "with --yes"}


def create_agent(
    root: Path, options: AgentOptions, prompter: Prompter | None, on_warning: Callable[[str], None] = warn
) -> Agent:
    if options.auto and options.yes:
        raise UsageError("Give either --auto, which runs commands in a sandbox, or --yes, which has none.")
    if options.continue_last and options.resume is not None:
        raise UsageError("Give either --continue or --resume.")
    settings = load_settings(
        root,
        model=options.model,
        budget=options.budget,
        max_steps=options.max_steps,
        check=options.check,
        effort=options.effort,
    )
    if options.continue_last or options.resume is not None:
        conversation = load_conversation(find_conversation(root, options.resume))
    else:
        conversation = Conversation(root)
    prompter = prompter if has_tty() else None
    policy = Policy(
        ask_user=partial(ask_approval, prompter) if prompter else None,
        ask_question=partial(ask_question, prompter) if prompter else None,
        yes=options.yes,
        allow_risky=options.allow_risky,
        allowed_commands=settings.allow_commands,
    )
    session = Session.open(
        conversation,
        settings,
        policy,
        options.read_only,
        folder=relative_folder(root, Path.cwd()),
        auto=options.auto,
        plan=options.plan,
        max_cost=options.max_cost,
    )
    for warning in session.warnings:
        on_warning(warning)
    return Agent(session)


def prompt_from_options(root: Path, options: AgentOptions) -> UserPrompt:
    """Return a prompt with the files and images from the options, and no question yet."""
    images = tuple(image_from_file(expand_user_path(name), name) for name in options.images or ())
    return UserPrompt("", tuple(parse_pins(root, options.files)), images=images)


async def confirm_plan(agent: Agent, done: Done | None, prompter: Prompter) -> UserPrompt | None:
    """If a turn ended with a plan, let the user accept, edit or reject it. Return the next request, if any."""
    modes = agent.modes
    if not (done and done.stop_reason == "complete") or modes.current != "plan" or agent.read_only:
        return None
    auto_choice = "" if modes.after_plan == "auto" else "a (auto: no prompts, in the sandbox), "
    choices = f"y ({_MODE_HINTS[modes.after_plan]}), {auto_choice}e (edit), n [what to change]"
    original = edited = done.answer.strip()
    while True:
        answer, feedback = await prompter.choose(None, "Carry out this plan?", choices, _parse_plan_answer)
        try:
            if answer == "no":
                modes.switch("plan")
                request = feedback if edited == original else f"{REVISE_EDITED_PLAN}{edited}\n\n{feedback}"
                return UserPrompt(request, typed=feedback) if feedback else None
            if answer == "edit":
                edited = await prompter.edit(edited) or edited
                warn("Your version is kept.")
                continue
            modes.switch("auto" if answer == "auto" else modes.after_plan)
        except McError as error:
            warn(str(error))
        else:
            return UserPrompt(CARRY_OUT_PLAN if edited == original else CARRY_OUT_EDITED_PLAN + edited)


def _parse_plan_answer(line: str) -> tuple[PlanAnswer, str] | None:
    """Return the answer and any feedback. A free-form sentence rejects the plan, and is the feedback."""
    if (feedback := parse_refusal(line)) is not None:
        return "no", feedback
    for answer in _PLAN_ANSWERS:
        if answer_word(line) in (answer, answer[0]):
            return answer, ""
    return None if is_too_short_for_message(line) or line.startswith(("/", "!")) else ("no", line.strip())


async def offer_to_keep_dev_servers(agent: Agent) -> None:
    """Offer to keep mc running if a job listens on a port, since jobs end when mc exits."""
    reachable = [job for job in agent.jobs.running() if not job.has_private_network]
    servers = {job: ports for job in reachable if (ports := job.ports())}
    if not servers or not has_tty():
        return
    for job, ports in servers.items():
        warn(f"`{job.command}` is serving on http://localhost:{ports[0]}.")
    await cancel_on_ctrl_c(_wait_if_confirmed(list(servers)))


async def _wait_if_confirmed(servers: list[Job]) -> None:
    with open_tty() as tty:
        if not is_yes(await tty.read_line("Keep it running? [y/N] ")):
            return
    warn("Ctrl-C stops it.")
    try:
        while any(job.is_running() for job in servers):
            await asyncio.sleep(0.3)
    except asyncio.CancelledError:
        warn("")  # Ends the line on which the terminal echoed ^C.
        raise
