"""Converts between the protocol's documents and positions and mc's buffers and lines."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lsprotocol import types
from pygls.workspace import Workspace

from agent.completion.buffer import EditorBuffer
from indexer.common.file_types import default_extension, resolve_language
from indexer.common.text import decode, normalize_newlines, replace_surrogates

_LANGUAGE_IDS = {"typescriptreact": "tsx", "javascriptreact": "javascript", "shellscript": "bash"}


def uri_to_path(uri: str) -> str:
    """Return the absolute path, or "" for anything but a file on this machine."""
    parts = urlsplit(uri)
    path = unquote(parts.path, errors="surrogateescape")
    is_local = parts.scheme == "file" and parts.netloc in ("", "localhost")
    return path if is_local and "\0" not in path else ""


class Documents:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._codec = workspace.position_codec

    def buffer(self, uri: str, position: types.Position) -> EditorBuffer | None:
        """Split an open file or untitled document at the cursor. Return None for any other, such as a git revision."""
        document = self._workspace.text_documents.get(unquote(uri))
        is_untitled = uri.startswith("untitled:") or uri == "file://"  # The second is Neovim's.
        path = _untitled_name(document.language_id or "") if document and is_untitled else uri_to_path(uri)
        if not (document and path):
            return None
        # pygls would also end a line at a form feed.
        lines = [f"{line}\n" for line in _split_lines(document.source)]
        decoded = self._codec.position_from_client_units(lines, position)
        text = "".join(lines).removesuffix("\n")
        cursor = sum(map(len, lines[: decoded.line])) + min(decoded.character, len(lines[decoded.line]) - 1)
        return EditorBuffer(path, text[:cursor], text[cursor:], is_untitled)

    def editor_lines(self, file: Path) -> list[str] | None:
        """Return a file's lines in the editor, if it is open."""
        for document in self._workspace.text_documents.values():
            if (path := uri_to_path(document.uri)) and os.path.realpath(path) == str(file):
                return _split_lines(document.source)
        return None

    def range_in(self, line: str, row: int, start: int, end: int) -> types.Range:
        """Convert a slice of a line to a range in the position encoding agreed with the editor."""
        return types.Range(
            types.Position(row, self._codec.client_num_units(line[:start])),
            types.Position(row, self._codec.client_num_units(line[:end])),
        )


def saved_lines(file: Path) -> list[str]:
    try:
        return decode(file.read_bytes()).text.split("\n")
    except OSError:
        return []


def _split_lines(source: str) -> list[str]:
    return replace_surrogates(normalize_newlines(source)).split("\n")


def _untitled_name(language_id: str) -> str:
    language = resolve_language(_LANGUAGE_IDS.get(language_id, language_id)) or "text"
    return f"untitled.{default_extension(language)}"
