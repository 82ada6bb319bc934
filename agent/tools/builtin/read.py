import os
from functools import partial
from typing import Any, NamedTuple

from agent.conversation.images import image_from_bytes
from agent.conversation.quotes import Quote
from agent.errors import ToolError
from agent.permissions.effects import Effect
from agent.sizes import byte_size
from agent.tasks import run_in_daemon_thread
from agent.tools.arguments import Count, ToolArguments
from agent.tools.base import Result, Tool, ToolContext
from agent.tools.builtin.search import SourceTool, ask, in_source, source_and_path, where_else
from indexer import api
from indexer.common.file_types import is_image_name
from indexer.common.passages import Pointer, location, numbered
from indexer.common.source_names import ALL_SOURCES
from indexer.common.text import pluralize

_MOST_FILES = 3  # A name that more files define is only listed, since most of them would be of no use.
_MOST_LISTED = 20
_LONGEST_LINE = 5000
_FOOTER_SIZE = 120  # Bytes, besides the path.
_UNSAVED = "This is the editor's unsaved text. Searches and commands see the file on disk."


class ReadArguments(ToolArguments):
    path: str = ""
    start_line: Count = 1
    end_line: Count = 0
    symbol: str = ""
    encoding: str = ""
    source: str = ""


class _Line(NamedTuple):
    cell: int
    number: int  # Each cell of a notebook numbers its own lines.
    text: str


class ReadFile(SourceTool[ReadArguments]):
    name = "read_file"
    description = "Read a file, image, range or symbol such as Cart.total (path optional)."
    arguments = ReadArguments
    effect = Effect.READ
    label = "Read"

    def subject(self, given: dict[str, Any]) -> str:
        return in_source(f"{given.get('path') or ''} {given.get('symbol') or ''}", given)

    async def run(self, arguments: ReadArguments, context: ToolContext) -> Result:
        files = context.files
        source, inner = source_and_path(arguments.source, arguments.path, context)
        symbol = arguments.symbol.strip()
        if not (inner or symbol):
            raise ToolError("Bad call: missing argument `path`. Give path, symbol or both.")
        if (
            source == ALL_SOURCES and inner
        ):  # A path that a search of all showed with no source is the repository's.
            source = ""
        if source and symbol and not os.path.splitext(inner)[1]:  # The path is empty, or a package's name.
            return await _read_symbol(arguments, source, inner, context)
        inner = await _resolve(source, inner, context)
        path = _shown(source, inner)
        if is_image_name(arguments.path):
            return await _read_image(path, context)
        is_folder = files.file_of(path).is_dir()
        if arguments.encoding and not is_folder:
            files.name_encoding(path, files.read_bytes(path), arguments.encoding)
        if not symbol:
            return _read_range(arguments, path, context)
        if not is_folder:
            files.view(path)  # This says why a file cannot be read.
        return await _read_symbol(arguments, source, inner, context)


async def _resolve(source: str, path: str, context: ToolContext) -> str:
    """The path from the top of the source, which is first brought up to date, or from the root."""
    if not source:
        return context.files.resolve(path)
    locate = partial(context.files.sources.locate, update=True, conversation=context.conversation)
    place = await run_in_daemon_thread(partial(locate, source, path))
    return place.path


def _shown(source: str, path: str) -> str:
    return f"{source}:{path}" if source else path


async def _read_image(path: str, context: ToolContext) -> Result:
    image = await run_in_daemon_thread(partial(image_from_bytes, context.files.read_bytes(path), path))
    return Result(f"{path} is an image.", "image", images=[image])


def _read_range(arguments: ReadArguments, path: str, context: ToolContext) -> Result:
    lines = _lines_of(path, context)
    if not lines:
        return Result(f"{path} is empty.", "empty", [Quote(path, 1, [])])
    start = max(arguments.start_line, 1)
    end = min(arguments.end_line or len(lines), len(lines))
    if start > end:
        asked = f"{arguments.start_line}-{arguments.end_line or ''}"
        raise ToolError(f"There are no lines {asked}. {path} has {len(lines)} lines.")
    notes = _notes_on(path, context)
    rows, quotes = _fit(path, lines[start - 1 : end], context.max_bytes - byte_size("".join(notes)))
    last = start + len(rows) - 1
    summary = f"{len(lines)} lines" if len(rows) == len(lines) else f"lines {start}-{last} of {len(lines)}"
    if last < end:
        rows.append(
            f"[{path} has {len(lines)} lines. For the rest, call read_file with start_line={last + 1}.]"
        )
    return Result("\n".join(rows + notes), summary, quotes)


async def _read_symbol(arguments: ReadArguments, source: str, path: str, context: ToolContext) -> Result:
    """The first definition, and as many of the next as fit whole. The others are only named."""
    found = await ask(source, api.FindDefinitions(arguments.symbol, "" if path == "." else path), context)
    resumed = _resumed(found["definitions"], _shown(source, path), arguments.start_line)
    definitions = resumed or found["definitions"]
    if not definitions:
        elsewhere = "" if source else await where_else(arguments.symbol, context)
        raise ToolError(f"{found['notice']} {elsewhere}".strip())
    entries = [found["notice"]] if "notice" in found else []
    is_ambiguous = len({place["path"] for place in definitions}) > _MOST_FILES
    kept_free = min(byte_size(_list_unshown(definitions[1:])), context.max_bytes // 3)
    room = context.max_bytes - byte_size("".join(entries)) - kept_free
    quotes: list[Quote] = []
    unshown = []
    for place in definitions:
        is_full = quotes and room <= _FOOTER_SIZE
        shown = None if is_ambiguous or is_full else _show_definition(place, room, context)
        if shown and (not quotes or shown.is_whole):
            entries.append(shown.text)
            quotes += shown.quotes
            room -= byte_size(shown.text) + 1
        else:
            unshown.append(place)
    text = "\n".join(filter(None, [*entries, _list_unshown(unshown)]))
    summary = location(definitions[0]) if len(definitions) == 1 else pluralize(len(definitions), "definition")
    return Result(text, summary, quotes)


def _resumed(definitions: list[Pointer], path: str, start_line: int) -> list[Pointer]:
    """The rest of the definition that `start_line` lies in. The default, 1, chooses none."""
    return [
        {**place, "start_line": start_line}
        for place in definitions
        if place["path"] == path and max(place["start_line"], 2) <= start_line <= place["end_line"]
    ]


class _Shown(NamedTuple):
    text: str
    quotes: list[Quote]
    is_whole: bool


def _show_definition(place: Pointer, limit: int, context: ToolContext) -> _Shown | None:
    """As much of a definition as fits. None if tools may not read its file, or it has just gone."""
    path = place["path"]
    if context.files.view_if_readable(path) is None:
        return None
    lines = _lines_of(path, context)
    positions = [
        position
        for position, line in enumerate(lines, 1)
        if line.cell == place.get("cell", 0) and place["start_line"] <= line.number <= place["end_line"]
    ]
    if not positions:
        return None
    heading = f"{location(place)} {place['symbol']}"
    notes = _notes_on(path, context)
    room = limit - byte_size("".join([heading, *notes]))
    rows, quotes = _fit(path, lines[positions[0] - 1 : positions[-1]], room)
    rest = positions[len(rows) :]
    if rest:
        rows.append(
            f"[For the rest, call read_file with path={path}, start_line={rest[0]}, end_line={rest[-1]}.]"
        )
    return _Shown("\n".join([heading, *rows, *notes]), quotes, is_whole=not rest)


def _list_unshown(places: list[Pointer]) -> str:
    if not places:
        return ""
    rows = [f"{location(place)} {place['symbol']}" for place in places[:_MOST_LISTED]]
    return "\n".join(
        [f"[{pluralize(len(places), 'definition')} not shown. Choose one by path or lines:]", *rows]
    )


def _notes_on(path: str, context: ToolContext) -> list[str]:
    guess = context.files.view(path).guess
    notes = [guess, _UNSAVED if context.files.is_unsaved(path) else ""]
    return [f"[{note}]" for note in notes if note]


def _lines_of(path: str, context: ToolContext) -> list[_Line]:
    cells = context.files.view(path).cells
    return [_Line(cell, number, text) for cell in cells for number, text in enumerate(cells[cell], 1)]


def _fit(path: str, lines: list[_Line], limit: int) -> tuple[list[str], list[Quote]]:
    """A numbered row for each of the first lines that fit in `limit` bytes, and those lines as quotes."""
    longest = min(_LONGEST_LINE, limit // 2)
    room = limit - len(path) - _FOOTER_SIZE
    rows: list[str] = []
    quotes: list[Quote] = []
    for line in lines:
        row = numbered([line.text], line.number)
        is_cut = byte_size(line.text) > longest
        if is_cut:
            row = f"{row[: longest // 3]} [cut: the line has {len(line.text)} characters]"
        opens_cell = not quotes or quotes[-1].cell != line.cell
        if opens_cell and line.cell:
            row = f"[cell {line.cell}]\n{row}"
        room -= byte_size(row) + 1
        if room < 0 and rows:
            break
        rows.append(row)
        if opens_cell or quotes[-1].cut != is_cut:
            quotes.append(Quote(path, line.number, [], line.cell, is_cut))
        quotes[-1].lines.append(line.text)
    return rows, quotes


class ListArguments(ToolArguments):
    path: str = "."


class ListDirectory(Tool[ListArguments]):
    name = "list_directory"
    description = "List one folder."
    arguments = ListArguments
    effect = Effect.READ
    label = "List"

    async def run(self, arguments: ListArguments, context: ToolContext) -> Result:
        folder = context.files.root / context.files.resolve(arguments.path)
        if not folder.is_dir():
            advice = " Use read_file." if folder.exists() else ""
            raise ToolError(f"{arguments.path} is not a folder.{advice}")
        with os.scandir(folder) as scan:
            entries = sorted((entry for entry in scan if entry.name != ".git"), key=lambda entry: entry.name)
        folders = [f"{entry.name}/" for entry in entries if entry.is_dir()]
        files = [entry.name for entry in entries if not entry.is_dir()]
        return Result("\n".join(folders + files) or "The folder is empty.", f"{len(entries)} entries")
