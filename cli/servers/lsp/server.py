"""The language server: which messages it answers, and its streams."""

import asyncio
import os
import threading
from collections.abc import Awaitable
from pathlib import Path
from typing import BinaryIO, TypeVar

from lsprotocol import types
from pygls.io_ import StdoutWriter, run_async
from pygls.lsp.server import LanguageServer

from agent.completion.buffer import Buffer
from agent.completion.completer import Completer
from agent.tasks import run_in_daemon_thread
from cli.servers.lsp.documents import Documents, file_of
from cli.servers.lsp.navigation import Navigation
from indexer import __version__
from indexer.common.errors import McError, describe_error
from indexer.common.roots import find_root

Item = TypeVar("Item")


async def serve() -> None:
    """Serve until the editor says `exit`, or its input ends."""
    # Only the protocol keeps the real streams. What a library or a child prints goes to the editor's log.
    incoming = os.fdopen(os.dup(0), "rb")
    outgoing = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # pygls counts a form feed as a line's end, and would apply an incremental change in the wrong place.
    server = LanguageServer("mc", __version__, text_document_sync_kind=types.TextDocumentSyncKind.Full)
    editor = _Editor(server)
    server.protocol.set_writer(StdoutWriter(outgoing))
    try:
        await run_async(threading.Event(), _Input(incoming), server.protocol)
    finally:
        await editor.aclose()


class _Input:
    """pygls's own reader would hold up the exit after a signal, until the editor sent another line."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    async def readline(self) -> bytes:
        return await run_in_daemon_thread(self._stream.readline)

    async def readexactly(self, n: int) -> bytes:
        return await run_in_daemon_thread(lambda: self._stream.read(n))


class _Editor:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self._root = find_root(Path.cwd())
        self._completer = Completer(self._root, self._warn)
        self._suggesting: asyncio.Task[str] | None = None
        self._one_at_a_time = asyncio.Lock()
        feature = server.feature
        # pygls sets attributes on a handler, which a bound method cannot take.
        feature(types.INITIALIZE)(lambda params: self._start(params))
        feature(types.TEXT_DOCUMENT_DID_CHANGE)(lambda _: self._cancel())
        feature(types.TEXT_DOCUMENT_DID_CLOSE)(lambda _: self._cancel())

        @feature(types.TEXT_DOCUMENT_INLINE_COMPLETION, types.InlineCompletionOptions())
        async def complete(params: types.InlineCompletionParams) -> types.InlineCompletionList:
            self._cancel()
            buffer = self._documents.buffer(params.text_document.uri, params.position)
            if not buffer:
                return types.InlineCompletionList([])
            self._suggesting = asyncio.create_task(self._suggest(buffer))
            text = await self._suggesting
            item = types.InlineCompletionItem(text, range=types.Range(params.position, params.position))
            return types.InlineCompletionList([item] if text else [])

        @feature(types.TEXT_DOCUMENT_DEFINITION)
        async def definition(params: types.DefinitionParams) -> list[types.Location]:
            buffer = self._documents.buffer(params.text_document.uri, params.position)
            return await self._or_none(self._navigation.definitions(buffer)) if buffer else []

        @feature(types.TEXT_DOCUMENT_REFERENCES)
        async def references(params: types.ReferenceParams) -> list[types.Location]:
            buffer = self._documents.buffer(params.text_document.uri, params.position)
            with_definitions = params.context.include_declaration
            return (
                await self._or_none(self._navigation.references(buffer, with_definitions)) if buffer else []
            )

        @feature(types.WORKSPACE_SYMBOL)
        async def symbols(params: types.WorkspaceSymbolParams) -> list[types.WorkspaceSymbol]:
            return await self._or_none(self._navigation.symbols(params.query))

    async def aclose(self) -> None:
        self._cancel()
        await self._completer.aclose()

    @property
    def _documents(self) -> Documents:
        return Documents(self._server.workspace)

    @property
    def _navigation(self) -> Navigation:
        return Navigation(self._root, self._documents)

    def _start(self, params: types.InitializeParams) -> None:
        """The root is that of the editor's first folder, or else of the current one."""
        uris = [*(folder.uri for folder in params.workspace_folders or ()), params.root_uri or ""]
        if folder := file_of(uris[0]):
            self._root = find_root(Path(folder))
            self._completer = Completer(self._root, self._warn)
        threading.Thread(target=self._completer.warm_up, daemon=True).start()

    async def _suggest(self, buffer: Buffer) -> str:
        async with self._one_at_a_time:
            return await self._completer.suggest(buffer)

    def _cancel(self) -> None:
        """Editors do not all cancel a request that typing has outdated. Neovim does not."""
        if self._suggesting:
            self._suggesting.cancel()

    async def _or_none(self, finding: Awaitable[list[Item]]) -> list[Item]:
        try:
            return await finding
        except (McError, OSError) as error:
            self._warn(describe_error(error))
            return []

    def _warn(self, message: str) -> None:
        self._server.window_show_message(types.ShowMessageParams(types.MessageType.Warning, f"mc: {message}"))
