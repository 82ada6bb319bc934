"""The lines under an answer: its sources, what it changed, and what it cost."""

from collections.abc import Iterator
from pathlib import Path

from rich.text import Text

from agent.events import Done, Usage
from agent.models.spending import Bill, dollars
from cli.views.passages import link
from cli.views.plain import inert
from indexer.common.text import pluralize

_MOST_FILES = 3


def footer(
    root: Path, done: Done, retrieved_files: list[str], how_to_review: str, bill: Bill | None = None
) -> Iterator[Text]:
    if done.stop_reason == "cancelled":
        yield Text("Stopped. The conversation is kept." if done.conversation else "Stopped.", "yellow")
    if sources := _sources(root, done, retrieved_files):
        yield Text.assemble(("Sources  ", "dim"), Text(", ", "dim").join(sources))
    if unverified := [link(root, citation, "red") for citation in done.citations if not citation["verified"]]:
        why = (" (not shown to the model, or changed since)", "dim")
        yield Text.assemble(("Unverified  ", "bold red"), Text(", ").join(unverified), why)
    if done.changed:
        yield Text(f"Changed  {pluralize(len(done.changed), 'file')} ({how_to_review})", "dim")
    if done.usage.input_tokens or done.usage.cost or done.stop_reason == "complete":
        yield Text(f"Tokens   {_tokens(done.usage)}, {_cost(done.usage, bill)}", "dim")


def _tokens(usage: Usage) -> str:
    if not usage.input_tokens:
        return "not counted by the server"
    read, _ = usage.cache_shares()
    cached = f" ({read / usage.input_tokens:.0%} cached)" if read else ""
    return f"{usage.input_tokens:,} in{cached}, {usage.output_tokens:,} out"


def _cost(usage: Usage, bill: Bill | None) -> str:
    cost = "price unknown" if usage.cost is None else dollars(usage.cost)
    if usage.is_estimate:
        cost = f"about {cost}"
    if bill and bill.total:
        cost += f" ({'at least ' if bill.is_partial else ''}{dollars(bill.total)} in total)"
    return cost


def _sources(root: Path, done: Done, retrieved_files: list[str]) -> list[Text]:
    """The verified citations. An answer that cites nothing rests on the retrieved files."""
    if done.citations or done.stop_reason != "complete":
        return [link(root, citation) for citation in done.citations if citation["verified"]]
    sources = [Text(inert(path), "dim") for path in retrieved_files[:_MOST_FILES]]
    if len(retrieved_files) > _MOST_FILES:
        sources.append(Text(f"and {len(retrieved_files) - _MOST_FILES} more", "dim"))
    return sources
