"""New errors as the model and the user are told of them."""

import re

from agent.checks.report import LINE_WIDTH, CheckReport, rows_that_fit
from agent.conversation.quotes import Quote
from agent.integrations.language_servers.caused import Placed
from agent.integrations.language_servers.table import Server
from agent.sizes import byte_size
from agent.workspace.workspace import Workspace
from indexer.common.text import pluralize

_MOST_ERRORS = 20
_MOST_NAMED_FILES = 3
_MESSAGE_WIDTH = 300
_CLOSING_SIZE = 20  # Bytes, for the count of those left out.


def report_of(errors: list[Placed], server: Server, workspace: Workspace, limit: int) -> CheckReport:
    found = f"{server.name} finds {pluralize(len(errors), 'new error')}"
    opening = f"[mc] After your edits, {found}:"
    room = limit - byte_size(opening) - _CLOSING_SIZE
    width = max(min(_MESSAGE_WIDTH, room // 2), LINE_WIDTH // 2)
    entries = [_entry(error, server, workspace, width) for error in errors[:_MOST_ERRORS]]
    rows = rows_that_fit([row for row, _ in entries], room)
    quotes = [quote for _, quote in entries[: len(rows)] if quote]
    if more := len(errors) - len(rows):
        rows.append(f"And {more:,} more.")
    paths = list(dict.fromkeys(error.path for error in errors))
    where = ", ".join(paths) if len(paths) <= _MOST_NAMED_FILES else pluralize(len(paths), "file")
    return CheckReport("\n".join([opening, *rows]), f"{found} in {where}.", quotes)


def _entry(error: Placed, server: Server, workspace: Workspace, width: int) -> tuple[str, Quote | None]:
    """The error's message, and below it its line."""
    lines = workspace.files.lines(error.path) or []
    number = max(min(error.problem.line + 1, len(lines)), 1)
    message = _without_unseen_strings(error.problem.message, server.literal_quote, "\n".join(lines))
    message = " ".join(workspace.secrets.mask(message).split())
    row = f"{error.path}:{number}: {_shortened(message, width)}"
    source = lines[number - 1].strip() if lines else ""
    if not source:
        return row, None
    width = min(width, LINE_WIDTH)
    quote = Quote(error.path, number, [lines[number - 1]], cut=len(source) > width)
    return f"{row}\n    {_shortened(source, width)}", quote


def _without_unseen_strings(message: str, quote: str, masked_file: str) -> str:
    """A type can spell out a password, with nothing around it that the mask could know it by."""
    literal = re.compile(rf"(?<!\w){quote}((?:[^{quote}\\]|\\.)*)(?:{quote}|$)", re.DOTALL)
    return literal.sub(lambda match: match[0] if match[1] in masked_file else f"{quote}...{quote}", message)


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[:width]}..."
