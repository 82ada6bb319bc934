"""Answers definition, references and workspace symbol requests from the index."""

import asyncio
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from lsprotocol import types

from agent.completion.buffer import EditorBuffer
from agent.index import AsyncIndex
from cli.servers.lsp.documents import Documents, saved_lines
from indexer import client, protocol
from indexer.common.errors import UsageError
from indexer.common.line_diff import unchanged_line_map

_MAX_NAMES = 20
_MAX_DEFINITIONS = 20
_SYMBOL_KINDS = {
    "function": types.SymbolKind.Function,
    "type": types.SymbolKind.Class,
    "extension": types.SymbolKind.Class,
    "module": types.SymbolKind.Module,
    "value": types.SymbolKind.Variable,
}


class Navigator:
    """Serves one request, and reads each file at most once."""

    def __init__(self, root: Path, documents: Documents, warn: Callable[[str], None]) -> None:
        self._root = root
        self._warn = warn
        self._documents = documents
        self._index = AsyncIndex(client.IndexClient(root))
        self._row_map = cache(lambda path: _RowMap(root / path, documents))

    async def definitions(self, buffer: EditorBuffer) -> list[types.Location]:
        name = _name_at_cursor(buffer)
        if not name:
            return []
        # Only the definitions are needed, and callees are quicker to find than callers.
        page = await self._resolve(buffer, name, callees=True, limit=0) or await self._find_symbol(name)
        return self._locations(page["definitions"], name)

    async def references(self, buffer: EditorBuffer, with_definitions: bool) -> list[types.Location]:
        name = _name_at_cursor(buffer)
        if not name:
            return []
        if page := await self._resolve(buffer, name, callees=False, limit=None):
            definitions = page["definitions"]
            uses: list[protocol.LineMatch] = [*page["references"]]
            notice = page.get("notice")
        else:
            mentions = await self._find_symbol(name, limit=None)
            definitions = mentions["definitions"]
            uses = mentions["uses"]
            notice = mentions.get("notice") if uses else None
        if notice:
            self._warn(notice)
        return self._locations([*definitions, *uses] if with_definitions else uses, name)

    async def symbols(self, query: str) -> list[types.WorkspaceSymbol]:
        """Find definitions by fuzzy name. Only the last part of a query such as `Cart.tot` is matched."""
        typed = re.split(r"::|[.#]", query.strip())[-1]
        names = await self._index.ask(protocol.CompleteName(typed, _MAX_NAMES))
        names = [name for name in names if re.fullmatch(r"[\w$?!-]+", name)]
        pages = await asyncio.gather(*map(self._find_symbol, names))
        return [
            types.WorkspaceSymbol(
                location,
                name,
                _SYMBOL_KINDS.get(found["kind"], types.SymbolKind.Object),
                container_name=found["symbol"].rpartition(".")[0] or None,
            )
            for name, page in zip(names, pages, strict=True)
            for found in page["definitions"]
            for location in self._locations([found], name)
        ]

    async def _find_symbol(self, name: str, limit: int | None = _MAX_DEFINITIONS) -> protocol.SymbolPage:
        return await self._index.ask(protocol.FindSymbol(name, limit=limit, columns=True))

    async def _resolve(
        self, buffer: EditorBuffer, name: str, callees: bool, limit: int | None
    ) -> protocol.ReferencePage | None:
        """Resolve the name at the cursor. Return None for an unsaved line or an unsupported language."""
        file = Path(os.path.realpath(buffer.path))
        if buffer.is_untitled or self._root not in file.parents:
            return None
        path = file.relative_to(self._root).as_posix()
        row = self._row_map(path).editor_to_saved.get(buffer.before.count("\n"))
        if row is None:
            return None
        before_name = re.sub(r"\w+$", "", buffer.before.rpartition("\n")[2])
        position = f"{path}:{row + 1}:{len(before_name.encode()) + 1}"
        with suppress(UsageError):
            page = await self._index.ask(
                protocol.FindReferences(position, callees=callees, limit=limit, columns=True)
            )
            if any(self._is_definition_of(found, name, path, row) for found in page["definitions"]):
                return page
        return None

    def _is_definition_of(self, found: protocol.DefinitionMatch, name: str, path: str, row: int) -> bool:
        """Return whether `found` defines `name`. For an unresolved name, the graph returns a nearby definition."""
        own_name = found["symbol"].rpartition(".")[2]
        is_enclosing = found["path"] == path and found["start_line"] <= row + 1 <= found["end_line"]
        is_on_line = own_name in re.findall(r"\w+", self._row_map(path).saved[row])
        return own_name == name or not (is_enclosing or is_on_line)

    def _locations(self, matches: Iterable[protocol.LineMatch], name: str) -> list[types.Location]:
        """Convert matches to locations, skipping lines that have unsaved edits and those in notebooks."""
        locations = []
        for match in matches:
            rows = self._row_map(match["path"])
            row = rows.saved_to_editor.get(match["line"] - 1)
            if row is not None and "cell" not in match:
                line = rows.saved[match["line"] - 1]
                start = len(line.encode()[: match.get("column", 1) - 1].decode(errors="ignore"))
                word = re.match(rf"{re.escape(name)}\b|\w*", line[start:])
                span = self._documents.range_in(line, row, start, start + (word.end() if word else 0))
                locations.append(types.Location((self._root / match["path"]).as_uri(), span))
        return locations


class _RowMap:
    """Maps a saved file's rows to the editor's, and back."""

    def __init__(self, file: Path, documents: Documents) -> None:
        self.saved = saved_lines(file)
        self.saved_to_editor = unchanged_line_map(self.saved, documents.editor_lines(file) or self.saved)
        self.editor_to_saved = {new: old for old, new in self.saved_to_editor.items()}


def _name_at_cursor(buffer: EditorBuffer) -> str:
    start = re.match(r"\w*", buffer.before[:-200:-1])
    end = re.match(r"\w*", buffer.after[:200])
    return start[0][::-1] + end[0] if start and end else ""
