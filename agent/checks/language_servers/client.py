"""The LSP client, which asks a running server for the errors in texts that need not be on disk."""

import asyncio
from collections.abc import Mapping
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from pygls.exceptions import JsonRpcException, JsonRpcMethodNotFound

from agent.checks.language_servers.baseline import Diagnostic
from agent.checks.language_servers.config import LanguageConfig, LanguageServerConfig
from agent.checks.language_servers.process import LanguageServerError, LanguageServerProcess
from agent.checks.language_servers.rpc import PROTOCOL_VIOLATION, RpcConnection

_CAPABILITIES = {
    "workspace": {"configuration": True, "didChangeWatchedFiles": {"dynamicRegistration": True}},
    "textDocument": {
        "diagnostic": {"dynamicRegistration": True},
        "publishDiagnostics": {"versionSupport": True},
    },
    "experimental": {"serverStatusNotification": True},
}
_RETRYABLE_CODES = (-32800, -32801, -32802)  # The server dropped the request because its state changed.
_RETRY_SECONDS = 0.1
_ERROR_SEVERITY = 1


class LspClient:
    def __init__(self, server: LanguageServerConfig, language: LanguageConfig, root: Path) -> None:
        self._rpc = RpcConnection(self._handle_server_message)
        self._server = server
        self._language = language
        self._root = root
        self._open_texts: dict[str, str] = {}  # By path. The server uses these instead of the disk.
        self._versions = count(1)  # Shared by all files, so that a version identifies a file too.
        self._awaited_pushes: dict[int | None, asyncio.Future[list[Diagnostic]]] = {}  # By version.
        self._is_ready = asyncio.Event()
        if not server.reports_status:
            self._is_ready.set()

    async def initialize(self, process: LanguageServerProcess) -> None:
        await self._rpc.connect(process.stdin, process.stdout)
        params = {
            "processId": None,  # A sandboxed server would not find mc's process, and would exit.
            "rootUri": self._root.as_uri(),
            "workspaceFolders": [{"uri": self._root.as_uri(), "name": self._root.name}],
            "capabilities": _CAPABILITIES,
            "initializationOptions": self._server.options,
        }
        try:
            await self._rpc.request("initialize", params)
        except JsonRpcException as error:
            raise LanguageServerError(f"refused to start: {error}") from None
        self._rpc.notify("initialized", {})

    def close(self) -> None:
        self._rpc.close("was stopped")

    def notify_file_changes(self, changes: Mapping[str, int]) -> None:
        if changes:
            events = [{"uri": self._uri(path), "type": change} for path, change in changes.items()]
            self._rpc.notify("workspace/didChangeWatchedFiles", {"changes": events})

    async def diagnose(self, texts: dict[str, str]) -> dict[str, list[Diagnostic]]:
        """Return the errors that the files would have with these texts. Omit files that the server rejects."""
        for path, text in texts.items():
            self._set_text(path, text)
        errors = {}
        for path in texts:
            try:
                errors[path] = await self._diagnose_file(path)
            except JsonRpcException:
                continue
            except (KeyError, TypeError, AttributeError, msgspec.ValidationError):  # A malformed result.
                raise LanguageServerError(PROTOCOL_VIOLATION) from None
        return errors

    def close_documents(self) -> None:
        """Make the server read every file from disk again."""
        for path in list(self._open_texts):
            self._close_document(path)

    async def _diagnose_file(self, path: str) -> list[Diagnostic]:
        if not self._is_ready.is_set():
            await self._rpc.wait_for(asyncio.create_task(self._is_ready.wait()))
        match self._server.diagnostics_method:
            case "pull":
                params = {"textDocument": {"uri": self._uri(path)}}
                report = await self._request("textDocument/diagnostic", params)
                return _parse_lsp_errors(report.get("items"))
            case "tsserver":  # Its published diagnostics have no version, and no mark that they are complete.
                syntax_errors = await self._ask_tsserver("syntacticDiagnosticsSync", path)
                return syntax_errors or await self._ask_tsserver("semanticDiagnosticsSync", path)
            case "push":
                return await self._wait_for_push(path)

    async def _wait_for_push(self, path: str) -> list[Diagnostic]:
        """Reopen the file, because only then is the server sure to publish current diagnostics."""
        version = self._open_document(path, self._close_document(path))
        self._awaited_pushes[version] = asyncio.get_running_loop().create_future()
        try:
            return await self._rpc.wait_for(self._awaited_pushes[version])
        finally:
            del self._awaited_pushes[version]

    async def _ask_tsserver(self, command: str, path: str) -> list[Diagnostic]:
        params = {"command": "typescript.tsserverRequest", "arguments": [command, {"file": self._uri(path)}]}
        return _parse_tsserver_errors((await self._request("workspace/executeCommand", params)).get("body"))

    async def _request(self, method: str, params: object) -> Any:
        while True:
            try:
                return await self._rpc.request(method, params) or {}
            except JsonRpcMethodNotFound:
                raise LanguageServerError("is too old to be asked for a file's errors") from None
            except JsonRpcException as error:
                if error.code not in _RETRYABLE_CODES:
                    raise
            await asyncio.sleep(_RETRY_SECONDS)

    def _set_text(self, path: str, text: str) -> None:
        if path not in self._open_texts:
            self._open_document(path, text)
        elif text != self._open_texts[path]:
            self._open_texts[path] = text
            document = {"uri": self._uri(path), "version": next(self._versions)}
            params = {"textDocument": document, "contentChanges": [{"text": text}]}
            self._rpc.notify("textDocument/didChange", params)

    def _open_document(self, path: str, text: str) -> int:
        """Return the version that the document was given."""
        self._open_texts[path] = text
        version = next(self._versions)
        language_id = self._language.suffixes[PurePosixPath(path).suffix]
        document = {"uri": self._uri(path), "languageId": language_id, "version": version, "text": text}
        self._rpc.notify("textDocument/didOpen", {"textDocument": document})
        return version

    def _close_document(self, path: str) -> str:
        """Return the text that the document had."""
        self._rpc.notify("textDocument/didClose", {"textDocument": {"uri": self._uri(path)}})
        return self._open_texts.pop(path)

    def _handle_server_message(self, method: str, params: Any) -> object:
        """Return the result of a request. An exception here closes the connection as a protocol violation."""
        match method:
            case "workspace/configuration":
                return [self._server.settings.get(item.get("section")) for item in params["items"]]
            case "workspace/applyEdit":
                return {"applied": False}
            case "textDocument/publishDiagnostics" if self._server.diagnostics_method == "push":
                if (future := self._awaited_pushes.get(params.get("version"))) and not future.done():
                    future.set_result(_parse_lsp_errors(params.get("diagnostics")))
            case "experimental/serverStatus" if params["quiescent"]:
                self._is_ready.set()
            case "experimental/serverStatus":
                self._is_ready.clear()
        return None

    def _uri(self, path: str) -> str:
        return (self._root / path).as_uri()


def _parse_lsp_errors(diagnostics: Any) -> list[Diagnostic]:
    errors = []
    for item in diagnostics or []:
        if item.get("severity") in (_ERROR_SEVERITY, None):
            start = item["range"]["start"]
            fields = (start["line"], start["character"], str(item.get("code") or ""), item["message"])
            errors.append(msgspec.convert(fields, Diagnostic))
    return errors


def _parse_tsserver_errors(diagnostics: Any) -> list[Diagnostic]:
    errors = []
    for item in diagnostics or []:
        if item["category"] == "error":
            start = item["start"]  # 1-based.
            fields = (start["line"] - 1, start["offset"] - 1, str(item.get("code", 0)), item["text"])
            errors.append(msgspec.convert(fields, Diagnostic))
    return errors
