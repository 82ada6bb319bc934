"""The tools that read: read_file, for a range of lines, a symbol or an image, and list_directory."""

import os
from functools import partial
from typing import Any, NamedTuple

from agent.conversation.images import image_from_bytes
from agent.conversation.quotes import Quote
from agent.errors import ToolError
from agent.permissions.effects import Effect
from agent.tasks import run_in_daemon_thread
from agent.tools.arguments import Count, ToolArguments
from agent.tools.base import Tool, ToolContext, ToolOutcome
from agent.tools.builtin.search import (
    SourceTool,
    ask_source,
    dependency_hint,
    split_source,
    subject_in_source,
)
from agent.workspace.files import Files
from indexer import protocol
from indexer.common.file_types import is_image_name
from indexer.common.source_names import ALL_SOURCES
from indexer.common.text import byte_size, pluralize
from indexer.passages import format_location, number_lines
from indexer.protocol import Pointer

_MAX_DEFINING_FILES = 3  # If more files define a name, the definitions are listed but not shown.
_MAX_LISTED_DEFINITIONS = 20
_MAX_LINE_BYTES = 5000
_FOOTER_BYTES = 120  # Not counting the path in it.
_UNSAVED_NOTE = "This is the editor's unsaved text. Searches and commands see the file on disk."


class ReadArguments(ToolArguments):
    path: str = ""
    start_line: Count = 1
    end_line: Count = 0
    symbol: str = ""
    encoding: str = ""
    source: str = ""


class ReadFile(SourceTool[ReadArguments]):
    name = "read_file"
    description = "Read a file, image, range or symbol such as Cart.total (path optional)."
    arguments = ReadArguments
    effect = Effect.READ
    label = "Read"

    def subject(self, raw: dict[str, Any]) -> str:
        return subject_in_source(f"{raw.get('path') or ''} {raw.get('symbol') or ''}", raw)

    async def run(self, arguments: ReadArguments, context: ToolContext) -> ToolOutcome:
        files = context.files
        source, inner_path = split_source(arguments.source, arguments.path, files)
        symbol = arguments.symbol.strip()
        if not (inner_path or symbol):
            raise ToolError("Bad call: missing argument `path`. Give path, symbol or both.")
        if source == ALL_SOURCES and inner_path:  # An unprefixed path is the repository's.
            source = ""
        if source and symbol and not os.path.splitext(inner_path)[1]:  # The path is empty, or a package name.
            return await _read_symbol(arguments, source, inner_path, context)
        inner_path = await _resolve(source, inner_path, context)
        path = _prefixed(source, inner_path)
        if is_image_name(arguments.path):
            image = await run_in_daemon_thread(image_from_bytes, files.read_bytes(path), path)
            return ToolOutcome(f"{path} is an image.", "image", images=[image])
        is_folder = files.absolute_path(path).is_dir()
        if arguments.encoding and not is_folder:
            files.set_encoding(path, files.read_bytes(path), arguments.encoding)
        if not symbol:
            return _read_range(arguments, path, context)
        if not is_folder:
            files.view(path)  # Raises the reason if the file cannot be read.
        return await _read_symbol(arguments, source, inner_path, context)


class ListArguments(ToolArguments):
    path: str = "."


class ListDirectory(Tool[ListArguments]):
    name = "list_directory"
    description = "List one folder."
    arguments = ListArguments
    effect = Effect.READ
    label = "List"

    async def run(self, arguments: ListArguments, context: ToolContext) -> ToolOutcome:
        folder = context.files.root / context.files.resolve(arguments.path)
        if not folder.is_dir():
            hint = " Use read_file." if folder.exists() else ""
            raise ToolError(f"{arguments.path} is not a folder.{hint}")
        with os.scandir(folder) as scan:
            entries = sorted((entry for entry in scan if entry.name != ".git"), key=lambda entry: entry.name)
        folders = [f"{entry.name}/" for entry in entries if entry.is_dir()]
        files = [entry.name for entry in entries if not entry.is_dir()]
        return ToolOutcome("\n".join(folders + files) or "The folder is empty.", f"{len(entries)} entries")


class _NumberedLine(NamedTuple):
    cell: int
    number: int  # Within its cell, in a notebook.
    text: str


class _RenderedDefinition(NamedTuple):
    text: str
    quotes: list[Quote]
    is_complete: bool


async def _resolve(source: str, path: str, context: ToolContext) -> str:
    """Return the path relative to the repository, or to the source after updating it."""
    if not source:
        return context.files.resolve(path)
    locate = partial(context.files.sources.locate, update=True, conversation_id=context.conversation_id)
    return (await run_in_daemon_thread(locate, source, path)).path


def _prefixed(source: str, path: str) -> str:
    return f"{source}:{path}" if source else path


def _read_range(arguments: ReadArguments, path: str, context: ToolContext) -> ToolOutcome:
    lines = _numbered_lines(path, context.files)
    if not lines:
        return ToolOutcome(f"{path} is empty.", "empty", [Quote(path, 1, [])])
    start = max(arguments.start_line, 1)
    end = min(arguments.end_line or len(lines), len(lines))
    if start > end:
        requested = f"{arguments.start_line}-{arguments.end_line or ''}"
        raise ToolError(f"There are no lines {requested}. {path} has {len(lines)} lines.")
    notes = _file_notes(path, context.files)
    rows, quotes = _render_lines(path, lines[start - 1 : end], context.max_bytes - byte_size("".join(notes)))
    last = start + len(rows) - 1
    summary = f"{len(lines)} lines" if len(rows) == len(lines) else f"lines {start}-{last} of {len(lines)}"
    if last < end:
        rows.append(
            f"[{path} has {len(lines)} lines. For the rest, call read_file with start_line={last + 1}.]"
        )
    return ToolOutcome("\n".join(rows + notes), summary, quotes)


async def _read_symbol(arguments: ReadArguments, source: str, path: str, context: ToolContext) -> ToolOutcome:
    """Show the first definition and any others that fit completely. List the rest."""
    request = protocol.FindDefinitions(arguments.symbol, "" if path == "." else path)
    found = await ask_source(source, request, context)
    remainder = _resume_definitions_at(found["definitions"], _prefixed(source, path), arguments.start_line)
    definitions = remainder or found["definitions"]
    if not definitions:
        hint = "" if source else await dependency_hint(arguments.symbol, context.files)
        raise ToolError(f"{found['notice']} {hint}".strip())
    entries = [found["notice"]] if "notice" in found else []
    is_ambiguous = len({definition["path"] for definition in definitions}) > _MAX_DEFINING_FILES
    reserved = min(byte_size(_list_omitted(definitions[1:])), context.max_bytes // 3)
    bytes_left = context.max_bytes - byte_size("".join(entries)) - reserved
    quotes: list[Quote] = []
    omitted = []
    for definition in definitions:
        is_full = quotes and bytes_left <= _FOOTER_BYTES
        shown = None if is_ambiguous or is_full else _render_definition(definition, bytes_left, context.files)
        if shown and (not quotes or shown.is_complete):
            entries.append(shown.text)
            quotes += shown.quotes
            bytes_left -= byte_size(shown.text) + 1
        else:
            omitted.append(definition)
    text = "\n".join(filter(None, [*entries, _list_omitted(omitted)]))
    count = len(definitions)
    summary = format_location(definitions[0]) if count == 1 else pluralize(count, "definition")
    return ToolOutcome(text, summary, quotes)


def _resume_definitions_at(definitions: list[Pointer], path: str, start_line: int) -> list[Pointer]:
    """Return the rest of each definition that contains `start_line`. The default of 1 selects none."""
    return [
        {**definition, "start_line": start_line}
        for definition in definitions
        if definition["path"] == path
        and max(definition["start_line"], 2) <= start_line <= definition["end_line"]
    ]


def _render_definition(definition: Pointer, max_bytes: int, files: Files) -> _RenderedDefinition | None:
    """Render as much of a definition as fits. Return None if its file is unreadable or it no longer exists."""
    path = definition["path"]
    if files.view_if_readable(path) is None:
        return None
    lines = _numbered_lines(path, files)
    numbers = range(definition["start_line"], definition["end_line"] + 1)
    positions = [
        position
        for position, line in enumerate(lines, 1)
        if line.cell == definition.get("cell", 0) and line.number in numbers
    ]
    if not positions:
        return None
    heading = _describe_definition(definition)
    notes = _file_notes(path, files)
    bytes_left = max_bytes - byte_size("".join([heading, *notes]))
    rows, quotes = _render_lines(path, lines[positions[0] - 1 : positions[-1]], bytes_left)
    rest = positions[len(rows) :]
    if rest:
        rows.append(
            f"[For the rest, call read_file with path={path}, start_line={rest[0]}, end_line={rest[-1]}.]"
        )
    return _RenderedDefinition("\n".join([heading, *rows, *notes]), quotes, is_complete=not rest)


def _list_omitted(definitions: list[Pointer]) -> str:
    if not definitions:
        return ""
    heading = f"[{pluralize(len(definitions), 'definition')} not shown. Choose one by path or lines:]"
    return "\n".join([heading, *map(_describe_definition, definitions[:_MAX_LISTED_DEFINITIONS])])


def _describe_definition(definition: Pointer) -> str:
    return f"{format_location(definition)} {definition['symbol']}"


def _file_notes(path: str, files: Files) -> list[str]:
    notes = [files.view(path).encoding_note, _UNSAVED_NOTE if files.is_unsaved(path) else ""]
    return [f"[{note}]" for note in notes if note]


def _numbered_lines(path: str, files: Files) -> list[_NumberedLine]:
    cells = files.view(path).cells
    return [_NumberedLine(cell, number, text) for cell in cells for number, text in enumerate(cells[cell], 1)]


def _render_lines(path: str, lines: list[_NumberedLine], max_bytes: int) -> tuple[list[str], list[Quote]]:
    """Return a numbered row for each of the first lines that fit in `max_bytes`, and those lines as quotes."""
    max_line_bytes = min(_MAX_LINE_BYTES, max_bytes // 2)
    bytes_left = max_bytes - len(path) - _FOOTER_BYTES
    rows: list[str] = []
    quotes: list[Quote] = []
    for line in lines:
        row = number_lines([line.text], line.number)
        is_cut = byte_size(line.text) > max_line_bytes
        if is_cut:
            row = f"{row[: max_line_bytes // 3]} [cut: the line has {len(line.text)} characters]"
        starts_cell = not quotes or quotes[-1].cell != line.cell
        if starts_cell and line.cell:
            row = f"[cell {line.cell}]\n{row}"
        bytes_left -= byte_size(row) + 1
        if bytes_left < 0 and rows:
            break
        rows.append(row)
        if starts_cell or quotes[-1].cut != is_cut:
            quotes.append(Quote(path, line.number, [], line.cell, is_cut))
        quotes[-1].lines.append(line.text)
    return rows, quotes
