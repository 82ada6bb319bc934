"""`mc review`, and the chat's `/review`."""

from contextlib import aclosing
from pathlib import Path

from agent.agent import Agent
from agent.events import StopReason
from agent.review.run import review_change
from cli.event_loop import run_until_interrupted, run_until_signalled
from cli.terminal.options import AgentOptions
from cli.terminal.turns import make_agent
from cli.views.review import ReviewView
from cli.views.screen import Screen
from indexer.common.roots import find_root

_EXIT_STATUSES: dict[StopReason, int] = {"complete": 0, "cancelled": 130}


def review_once(base: str, options: AgentOptions, as_json: bool) -> int:
    """Run one review, and return the exit status."""
    root = find_root(Path.cwd())
    view = ReviewView(root, as_json)
    run_until_signalled(_run(make_agent(root, options, ask_user=None), base, view))
    return _EXIT_STATUSES.get(view.stop_reason, 1)


async def review_in_chat(agent: Agent, base: str, screen: Screen) -> None:
    """Show a review, charge it to the chat's bill, and leave its findings in the chat's conversation."""
    view = ReviewView(agent.session.workspace.root, bill=agent.session.bill, screen=screen)
    await _show(agent, base, view, keep=True)


async def _run(agent: Agent, base: str, view: ReviewView) -> None:
    async with aclosing(agent):
        await run_until_interrupted(_show(agent, base, view, keep=False))


async def _show(agent: Agent, base: str, view: ReviewView, keep: bool) -> None:
    try:
        await review_change(agent, base, view.show, keep)
    finally:
        view.pause()
