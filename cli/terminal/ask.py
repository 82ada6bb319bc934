"""`mc ask`: one turn, on screen or as JSON."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from agent.agent import Agent
from agent.conversation.inputs import UserPrompt
from agent.events import Done, Event, Notice, StopReason
from cli.event_loop import run_until_interrupted, run_until_signalled
from cli.inputs import piped_input, text_argument
from cli.terminal.options import AgentOptions
from cli.terminal.planning import is_plan, request_after_plan
from cli.terminal.turns import first_prompt, make_agent, offer_to_keep_servers
from cli.views.approval import ask_approval
from cli.views.event_lines import JsonView
from cli.views.questions import TtyQuestions
from cli.views.tty import has_terminal
from cli.views.turn import TurnView
from indexer.common.errors import describe_error
from indexer.common.roots import find_root

_EXIT_STATUSES: dict[StopReason, int] = {"complete": 0, "no_model": 0, "cancelled": 130}


def ask_once(words: list[str], options: AgentOptions, as_json: bool) -> int:
    """Run one turn, and return the exit status."""
    if not as_json:
        return _ask(words, options, TurnView(find_root(Path.cwd())))
    view = JsonView()
    try:
        return _ask(words, options, view)
    except (KeyboardInterrupt, SystemExit):
        view.end("cancelled")
        raise
    except Exception as error:
        view.end("error", describe_error(error))
        raise


def _ask(words: list[str], options: AgentOptions, view: TurnView | JsonView) -> int:
    root = find_root(Path.cwd())
    question = text_argument(words)
    prompt = first_prompt(root, options)
    agent = make_agent(
        root,
        options,
        partial(ask_approval, TtyQuestions(view.pause)),
        tell=lambda text: view.show(Notice(text)),
    )
    attached = "" if words == ["-"] else piped_input()
    stop_reason = run_until_signalled(
        _run(agent, replace(prompt, question=question, attached=attached), view)
    )
    return _EXIT_STATUSES.get(stop_reason, 1)


async def _run(agent: Agent, prompt: UserPrompt, view: TurnView | JsonView) -> StopReason:
    done = Done("cancelled")

    def show(event: Event) -> None:
        nonlocal done
        if isinstance(event, Done):
            done = event
        view.show(event)

    async def take_turns() -> None:
        """One turn, and those that follow from what the user makes of a plan."""
        await agent.run_turn(prompt, show)
        while (
            is_plan(agent.session, done)
            and isinstance(view, TurnView)
            and sys.stdout.isatty()
            and has_terminal()
        ):
            request = await request_after_plan(agent.session, done.answer, TtyQuestions(view.pause))
            if not request:
                return
            await agent.run_turn(UserPrompt(request), show)

    try:
        await run_until_interrupted(take_turns())
        if done.stop_reason != "cancelled" and isinstance(view, TurnView):
            await offer_to_keep_servers(agent)
    finally:
        await agent.aclose()
        view.pause()
    return done.stop_reason
