"""One running server, which is asked for the errors in texts that need not be on disk."""

import asyncio
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import msgspec

from agent.integrations.language_servers.disk import Change
from agent.integrations.language_servers.errors import Refusal, ServerFailure
from agent.integrations.language_servers.messages import (
    Problem,
    Published,
    Pulled,
    Status,
    TsResponse,
    WantedSettings,
)
from agent.integrations.language_servers.process import ServerProcess
from agent.integrations.language_servers.rpc import Channel
from agent.integrations.language_servers.table import Language, Server

Answer = TypeVar("Answer")

_CAPABILITIES = {
    "workspace": {"configuration": True, "didChangeWatchedFiles": {"dynamicRegistration": True}},
    "textDocument": {
        "diagnostic": {"dynamicRegistration": True},
        "publishDiagnostics": {"versionSupport": True},
    },
    "experimental": {"serverStatusNotification": True},
}
_ASK_AGAIN = (-32800, -32801, -32802)  # The server dropped the request, as its state changed meanwhile.
_NO_SUCH_METHOD = -32601
_RETRY_SECONDS = 0.1


class Client:
    def __init__(self, server: Server, language: Language, root: Path) -> None:
        self.channel = Channel(self._handle)
        self._server = server
        self._language = language
        self._root = root
        self._open: dict[str, str] = {}  # The text that the server has in place of each of these files.
        self._versions = count(1)  # Shared by all files, so a version alone says what an answer is about.
        self._is_ready = not server.reports_status

    async def initialize(self, process: ServerProcess) -> None:
        await self.channel.connect(process.stdin, process.stdout)
        params = {
            "processId": None,  # In a sandbox the server would not find mc, and exit.
            "rootUri": self._root.as_uri(),
            "workspaceFolders": [{"uri": self._root.as_uri(), "name": self._root.name}],
            "capabilities": _CAPABILITIES,
            "initializationOptions": self._server.options,
        }
        try:
            await self.channel.request("initialize", params)
        except Refusal as refusal:
            raise ServerFailure(f"refused to start: {refusal}") from None
        self.channel.notify("initialized", {})

    def tell_of(self, changes: dict[str, Change]) -> None:
        if changes:
            events = [{"uri": self._uri(path), "type": change} for path, change in changes.items()]
            self.channel.notify("workspace/didChangeWatchedFiles", {"changes": events})

    async def problems_in(self, texts: dict[str, str]) -> dict[str, list[Problem]]:
        """The errors if the files had these texts. A file of which the server cannot say is left out."""
        for path, text in texts.items():
            self._show(path, text)
        found = {}
        for path in texts:
            with suppress(Refusal):
                found[path] = await self._problems_of(path)
        return found

    def close_files(self) -> None:
        """Let the disk be the truth again."""
        for path in list(self._open):
            self._close(path)

    async def _problems_of(self, path: str) -> list[Problem]:
        if not self._is_ready:
            await self.channel.expect("ready")
        match self._server.asking:
            case "pull":
                params = {"textDocument": {"uri": self._uri(path)}}
                return (await self._ask("textDocument/diagnostic", params, Pulled)).problems()
            case "tsserver":  # What it publishes has no version, and comes in parts with no last one.
                syntax = await self._ask_tsserver("syntacticDiagnosticsSync", path)
                return syntax or await self._ask_tsserver("semanticDiagnosticsSync", path)
            case "push":  # Only for a newly opened file is the first word sure to come, and to be current.
                version = self._open_anew(path, self._close(path))
                published: Published = await self.channel.expect(("published", version))
                return published.problems()

    async def _ask_tsserver(self, command: str, path: str) -> list[Problem]:
        params = {"command": "typescript.tsserverRequest", "arguments": [command, {"file": self._uri(path)}]}
        return (await self._ask("workspace/executeCommand", params, TsResponse)).problems()

    async def _ask(self, method: str, params: object, shape: type[Answer]) -> Answer:
        while True:
            try:
                return msgspec.convert(await self.channel.request(method, params) or {}, shape)
            except msgspec.ValidationError:
                raise ServerFailure("does not keep to the protocol") from None
            except Refusal as refusal:
                if refusal.code == _NO_SUCH_METHOD:
                    raise ServerFailure("is too old to be asked for a file's errors") from None
                if refusal.code not in _ASK_AGAIN:
                    raise
            await asyncio.sleep(_RETRY_SECONDS)

    def _show(self, path: str, text: str) -> None:
        if path not in self._open:
            self._open_anew(path, text)
        elif text != self._open[path]:
            self._open[path] = text
            document = {"uri": self._uri(path), "version": next(self._versions)}
            params = {"textDocument": document, "contentChanges": [{"text": text}]}
            self.channel.notify("textDocument/didChange", params)

    def _open_anew(self, path: str, text: str) -> int:
        self._open[path] = text
        version = next(self._versions)
        language = self._language.suffixes[PurePosixPath(path).suffix]
        document = {"uri": self._uri(path), "languageId": language, "version": version, "text": text}
        self.channel.notify("textDocument/didOpen", {"textDocument": document})
        return version

    def _close(self, path: str) -> str:
        self.channel.notify("textDocument/didClose", {"textDocument": {"uri": self._uri(path)}})
        return self._open.pop(path)

    def _handle(self, method: str, params: Any) -> object:
        match method:
            case "workspace/configuration":
                wanted = msgspec.convert(params, WantedSettings).items
                return [self._server.settings.get(item.section or "") for item in wanted]
            case "workspace/applyEdit":
                return {"applied": False}
            case "textDocument/publishDiagnostics" if self._server.asking == "push":
                published = msgspec.convert(params, Published)
                self.channel.deliver(("published", published.version), published)
            case "experimental/serverStatus":
                self._is_ready = msgspec.convert(params, Status).quiescent
                if self._is_ready:
                    self.channel.deliver("ready", None)
        return None

    def _uri(self, path: str) -> str:
        return (self._root / path).as_uri()
