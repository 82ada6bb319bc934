"""The bodies of `mc ask` and `mc review`, which import the agent only when they run."""

import sys
from contextlib import aclosing, closing
from dataclasses import replace
from typing import TYPE_CHECKING

from agent.agent import Agent
from agent.conversation.inputs import UserPrompt
from agent.events import Done, Notice, StopReason
from cli.event_loop import cancel_on_ctrl_c, run_until_terminated
from cli.inputs import current_root, piped_input, text_argument
from cli.invocation import AgentOptions
from cli.render.json_events import JsonView
from cli.render.prompter import Prompter, has_tty
from cli.render.screen import Screen
from cli.render.turn import TurnView
from cli.turns import confirm_plan, create_agent, offer_to_keep_dev_servers, prompt_from_options
from cli.worktree import entering_worktree
from indexer.common.errors import describe_error

if TYPE_CHECKING:
    from agent.review.findings import Severity

_EXIT_STATUSES: dict[StopReason, int] = {"complete": 0, "cancelled": 130}


def run_ask(words: list[str], options: AgentOptions, as_json: bool) -> int:
    """Run one turn and return the exit status."""
    if not as_json:
        return _set_up_and_ask(words, options, json_view=None)
    view = JsonView()
    try:
        return _set_up_and_ask(words, options, view)
    except (KeyboardInterrupt, SystemExit):
        view.finish("cancelled")
        raise
    except Exception as error:
        view.finish("error", describe_error(error))
        raise


def _set_up_and_ask(words: list[str], options: AgentOptions, json_view: JsonView | None) -> int:
    question = text_argument(words)
    prompt = replace(prompt_from_options(current_root(), options), question=question)
    with entering_worktree(options.worktree) as root:
        prompter = Prompter(Screen())
        view = json_view or TurnView(root, screen=prompter.screen)
        agent = create_agent(root, options, prompter, on_warning=lambda text: view.show(Notice(text)))
        if words != ["-"]:
            prompt = replace(prompt, typed=question, attached=piped_input())
        run_until_terminated(_run_and_close(agent, prompt, view, prompter))
    # With no model, `mc ask` still shows the code that it found. A review has nothing to show.
    return 0 if view.done and view.done.stop_reason == "no_model" else _exit_status(view.done)


async def _run_and_close(
    agent: Agent, prompt: UserPrompt, view: TurnView | JsonView, prompter: Prompter
) -> None:
    is_for_person = isinstance(view, TurnView)
    can_confirm = is_for_person and sys.stdout.isatty() and has_tty()

    async def run_turns() -> None:
        await agent.run_turn(prompt, view.show)
        while can_confirm and (request := await confirm_plan(agent, view.done, prompter)):
            await agent.run_turn(request, view.show)

    try:
        await cancel_on_ctrl_c(run_turns())
        if is_for_person and view.done and view.done.stop_reason != "cancelled":
            await offer_to_keep_dev_servers(agent)
    finally:
        await agent.aclose()
        view.clear_live()


def run_review(
    base: str, focus: str, fail_on: "Severity | None", options: AgentOptions, as_json: bool
) -> int:
    """Run one review and return the exit status."""
    from agent.review.run import review_change
    from cli.render.review import ReviewView

    root = current_root()
    view = ReviewView(root, as_json)

    async def review(agent: Agent) -> None:
        async with aclosing(agent):
            with closing(view):
                await cancel_on_ctrl_c(review_change(agent, base, view.show, focus))

    run_until_terminated(review(create_agent(root, options, prompter=None)))
    if fail_on and view.review and view.review.has_finding(fail_on):
        return _exit_status(view.done) or 1
    return _exit_status(view.done)


def _exit_status(done: Done | None) -> int:
    return _EXIT_STATUSES.get(done.stop_reason if done else "cancelled", 1)
