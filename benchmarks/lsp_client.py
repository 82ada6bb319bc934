"""A minimal LSP client, to ask a real language server for references or `mc lsp` for a suggestion."""

import json
import subprocess
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlparse


class Position(NamedTuple):
    path: str  # From the root.
    line: int  # From 1.
    column: int  # From 0.


class LspClient:
    def __init__(self, command: Sequence[str], root: Path, language: str, options: dict[str, Any]) -> None:
        self._root = root
        self._language = language
        self._opened: set[str] = set()
        self._ids = count()
        self._process = subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._request(
            "initialize",
            processId=None,
            rootUri=root.as_uri(),
            workspaceFolders=[{"uri": root.as_uri(), "name": root.name}],
            capabilities={},
            initializationOptions=options,
        )
        self._send(method="initialized", params={})

    def open(self, path: str) -> None:
        if path not in self._opened:
            self._opened.add(path)
            file = self._root / path
            text = file.read_text("utf-8")
            document = {"uri": file.as_uri(), "languageId": self._language, "version": 1, "text": text}
            self._send(method="textDocument/didOpen", params={"textDocument": document})

    def references(self, position: Position) -> list[Position]:
        return self._locate("textDocument/references", position, context={"includeDeclaration": False})

    def definitions(self, position: Position) -> list[Position]:
        return self._locate("textDocument/definition", position)

    def complete(self, position: Position, text: str) -> None:
        """Change an open file's text, and wait for the suggestion at a position in it."""
        document = {"uri": (self._root / position.path).as_uri()}
        change = {"textDocument": document | {"version": next(self._ids)}, "contentChanges": [{"text": text}]}
        self._send(method="textDocument/didChange", params=change)
        self._request(
            "textDocument/inlineCompletion",
            textDocument=document,
            position={"line": position.line - 1, "character": position.column},
            context={"triggerKind": 2},
        )

    def close(self) -> None:
        self._request("shutdown")
        self._send(method="exit")
        self._process.communicate()

    def _locate(self, method: str, position: Position, **parameters: object) -> list[Position]:
        """Return the positions in the server's answer that are inside the root."""
        self.open(position.path)
        locations = self._request(
            method,
            textDocument={"uri": (self._root / position.path).as_uri()},
            position={"line": position.line - 1, "character": position.column},
            **parameters,
        )
        found = []
        for location in locations or []:
            file = Path(unquote(urlparse(location["uri"]).path))
            start = location["range"]["start"]
            if file.is_relative_to(self._root):
                found.append(
                    Position(str(file.relative_to(self._root)), start["line"] + 1, start["character"])
                )
        return sorted(found)

    def _request(self, method: str, **parameters: object) -> Any:
        number = next(self._ids)
        self._send(id=number, method=method, params=parameters or None)
        while True:
            message = self._receive()
            if "method" not in message and message["id"] == number:
                if "error" in message:
                    raise SystemExit(f"The language server failed: {message['error']}")
                return message.get("result")
            if "method" in message and "id" in message:  # The server's own request.
                self._send(id=message["id"], result=None)

    def _send(self, **message: object) -> None:
        assert self._process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._process.stdin.flush()

    def _receive(self) -> dict[str, Any]:
        assert self._process.stdout
        headers = {}
        while line := self._process.stdout.readline().strip():
            name, _, value = line.partition(b":")
            headers[name.lower()] = value
        if not headers:
            raise SystemExit("The language server ended.")
        message: dict[str, Any] = json.loads(self._process.stdout.read(int(headers[b"content-length"])))
        return message
