"""Definitions, references and workspace symbols. The index has the saved files, so lines are matched to buffers."""

import asyncio
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path

from lsprotocol import types

from agent.completion.buffer import Buffer
from agent.index import AsyncIndex
from cli.servers.lsp.documents import Documents, saved_lines
from indexer import api
from indexer.common.errors import UsageError

_MOST_NAMES = 20
_MOST_NAMESAKES = 20
_MOST_REFERENCES = 2000
_KINDS = {
    "function": types.SymbolKind.Function,
    "type": types.SymbolKind.Class,
    "extension": types.SymbolKind.Class,
    "module": types.SymbolKind.Module,
    "value": types.SymbolKind.Variable,
}


class Navigation:
    """It serves one request, and reads each file once."""

    def __init__(self, root: Path, documents: Documents) -> None:
        self._root = root
        self._documents = documents
        self._index = AsyncIndex(api.IndexClient(root))
        self._file = cache(lambda path: _File(root / path, documents))

    async def definitions(self, buffer: Buffer) -> list[types.Location]:
        name = _name_at(buffer)
        if not name:
            return []
        # Its callees are quick to find, and its users may not be.
        if page := await self._resolved(buffer, name, callees=True, limit=0):
            return self._locations(page["definitions"], name)
        named = await self._index.ask(api.FindSymbol(name, limit=_MOST_NAMESAKES, columns=True))
        return self._locations(named["definitions"], name)

    async def references(self, buffer: Buffer, with_definitions: bool) -> list[types.Location]:
        name = _name_at(buffer)
        if not name:
            return []
        if page := await self._resolved(buffer, name, callees=False, limit=_MOST_REFERENCES):
            definitions = page["definitions"]
            uses: list[api.Match] = [*page["references"]]
        else:
            mentions = await self._index.ask(api.FindSymbol(name, limit=_MOST_REFERENCES, columns=True))
            definitions = mentions["definitions"]
            uses = mentions["uses"]
        return self._locations([*definitions, *uses] if with_definitions else uses, name)

    async def symbols(self, query: str) -> list[types.WorkspaceSymbol]:
        """The definitions whose names have the query's letters in order. Of `Cart.tot`, the last part counts."""
        names = await self._index.ask(api.CompleteName(re.split(r"::|[.#]", query.strip())[-1], _MOST_NAMES))
        names = [name for name in names if re.fullmatch(r"[\w$?!-]+", name)]
        asked = (self._index.ask(api.FindSymbol(name, limit=_MOST_NAMESAKES, columns=True)) for name in names)
        return [
            types.WorkspaceSymbol(
                location,
                name,
                _KINDS.get(found["kind"], types.SymbolKind.Object),
                container_name=found["symbol"].rpartition(".")[0] or None,
            )
            for name, page in zip(names, await asyncio.gather(*asked), strict=True)
            for found in page["definitions"]
            for location in self._locations([found], name)
        ]

    async def _resolved(
        self, buffer: Buffer, name: str, callees: bool, limit: int
    ) -> api.ReferencePage | None:
        """The graph's answer. It has none for a line that is not saved, nor in every language."""
        file = Path(os.path.realpath(buffer.path))
        if buffer.is_untitled or self._root not in file.parents:
            return None
        path = file.relative_to(self._root).as_posix()
        row = self._file(path).saved_rows.get(buffer.before.count("\n"))
        if row is None:
            return None
        lead = re.sub(r"\w+$", "", buffer.before.rpartition("\n")[2])
        place = f"{path}:{row + 1}:{len(lead.encode()) + 1}"
        with suppress(UsageError):
            page = await self._index.ask(
                api.FindReferences(place, callees=callees, limit=limit, columns=True)
            )
            if any(self._is_meant(found, name, path, row) for found in page["definitions"]):
                return page
        return None

    def _is_meant(self, found: api.DefinitionMatch, name: str, path: str, row: int) -> bool:
        """For a name that it cannot resolve, the graph offers the definition around it, or another on its line."""
        own_name = found["symbol"].rpartition(".")[2]
        is_around = found["path"] == path and found["start_line"] <= row + 1 <= found["end_line"]
        is_on_line = own_name in re.findall(r"\w+", self._file(path).saved[row])
        return own_name == name or not (is_around or is_on_line)

    def _locations(self, matches: Iterable[api.Match], name: str) -> list[types.Location]:
        """Less the lines that the editor has changed since, and those in notebooks, which have no such position."""
        locations = []
        for match in matches:
            file = self._file(match["path"])
            row = file.current_rows.get(match["line"] - 1)
            if row is not None and "cell" not in match:
                line = file.saved[match["line"] - 1]
                start = len(line.encode()[: match.get("column", 1) - 1].decode(errors="ignore"))
                word = re.match(rf"{re.escape(name)}\b|\w*", line[start:])
                span = self._documents.range_in(line, row, start, start + (word.end() if word else 0))
                locations.append(types.Location((self._root / match["path"]).as_uri(), span))
        return locations


class _File:
    """A saved file, and where each of its rows is in the editor."""

    def __init__(self, file: Path, documents: Documents) -> None:
        self.saved = saved_lines(file)
        current = documents.unsaved_lines(file) or self.saved
        is_same = current == self.saved
        blocks = (
            [(0, 0, len(current))]
            if is_same
            else SequenceMatcher(None, self.saved, current).get_matching_blocks()
        )
        self.current_rows = {old + step: new + step for old, new, size in blocks for step in range(size)}
        self.saved_rows = {new: old for old, new in self.current_rows.items()}


def _name_at(buffer: Buffer) -> str:
    start = re.match(r"\w*", buffer.before[:-200:-1])
    end = re.match(r"\w*", buffer.after[:200])
    return start[0][::-1] + end[0] if start and end else ""
