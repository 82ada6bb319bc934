"""The language server: its streams, and the requests that it answers."""

import asyncio
import os
import threading
from collections.abc import Awaitable
from pathlib import Path
from typing import BinaryIO, TypeVar

from lsprotocol import types
from pygls.io_ import StdoutWriter, run_async
from pygls.lsp.server import LanguageServer

from agent.completion.buffer import EditorBuffer
from agent.completion.completer import InlineCompleter
from agent.tasks import run_in_daemon_thread
from cli.servers.lsp.documents import Documents, uri_to_path
from cli.servers.lsp.navigation import Navigator
from indexer import __version__
from indexer.common.errors import McError, describe_error
from indexer.common.roots import find_root

T = TypeVar("T")


async def serve() -> None:
    """Serve until the editor sends `exit`, or its input ends."""
    # Only the protocol keeps the real streams. What a library or a child prints goes to the editor's log.
    incoming = os.fdopen(os.dup(0), "rb")
    outgoing = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # pygls counts a form feed as a line's end, and would apply an incremental change in the wrong place.
    server = LanguageServer("mc", __version__, text_document_sync_kind=types.TextDocumentSyncKind.Full)
    features = _Features(server)
    server.protocol.set_writer(StdoutWriter(outgoing))
    try:
        await run_async(threading.Event(), _CancellableReader(incoming), server.protocol)
    finally:
        await features.aclose()


class _CancellableReader:
    """A reader that can be cancelled. pygls's own would block the exit after a signal until another line came."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    async def readline(self) -> bytes:
        return await run_in_daemon_thread(self._stream.readline)

    async def readexactly(self, n: int) -> bytes:
        return await run_in_daemon_thread(self._stream.read, n)


class _Features:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self._root = find_root(Path.cwd())
        self._completer = InlineCompleter(self._root, self._warn)
        self._suggestion: asyncio.Task[str] | None = None
        self._suggestion_lock = asyncio.Lock()
        feature = server.feature
        # pygls sets attributes on a handler, which a bound method cannot take.
        feature(types.INITIALIZE)(lambda params: self._initialize(params))
        feature(types.TEXT_DOCUMENT_DID_CHANGE)(lambda _: self._cancel_suggestion())
        feature(types.TEXT_DOCUMENT_DID_CLOSE)(lambda _: self._cancel_suggestion())

        @feature(types.TEXT_DOCUMENT_INLINE_COMPLETION, types.InlineCompletionOptions())
        async def complete(params: types.InlineCompletionParams) -> types.InlineCompletionList:
            self._cancel_suggestion()
            buffer = self._documents.buffer(params.text_document.uri, params.position)
            if not buffer:
                return types.InlineCompletionList([])
            self._suggestion = asyncio.create_task(self._suggest(buffer))
            text = await self._suggestion
            item = types.InlineCompletionItem(text, range=types.Range(params.position, params.position))
            return types.InlineCompletionList([item] if text else [])

        @feature(types.TEXT_DOCUMENT_DEFINITION)
        async def definition(params: types.DefinitionParams) -> list[types.Location]:
            buffer = self._documents.buffer(params.text_document.uri, params.position)
            return await self._empty_on_error(self._navigator.definitions(buffer)) if buffer else []

        @feature(types.TEXT_DOCUMENT_REFERENCES)
        async def references(params: types.ReferenceParams) -> list[types.Location]:
            buffer = self._documents.buffer(params.text_document.uri, params.position)
            if not buffer:
                return []
            lookup = self._navigator.references(buffer, params.context.include_declaration)
            return await self._empty_on_error(lookup)

        @feature(types.WORKSPACE_SYMBOL)
        async def symbols(params: types.WorkspaceSymbolParams) -> list[types.WorkspaceSymbol]:
            return await self._empty_on_error(self._navigator.symbols(params.query))

    async def aclose(self) -> None:
        self._cancel_suggestion()
        await self._completer.aclose()

    @property
    def _documents(self) -> Documents:
        return Documents(self._server.workspace)

    @property
    def _navigator(self) -> Navigator:
        return Navigator(self._root, self._documents, self._warn)

    def _initialize(self, params: types.InitializeParams) -> None:
        """Take the root from the editor's first folder, if it names one."""
        uris = [*(folder.uri for folder in params.workspace_folders or ()), params.root_uri or ""]
        if folder := uri_to_path(uris[0]):
            self._root = find_root(Path(folder))
        options = params.initialization_options
        is_optional = isinstance(options, dict) and options.get("completion") == "optional"
        self._completer = InlineCompleter(self._root, self._warn, is_optional)
        threading.Thread(target=self._completer.warm_up, daemon=True).start()

    async def _suggest(self, buffer: EditorBuffer) -> str:
        async with self._suggestion_lock:
            return await self._completer.suggest(buffer)

    def _cancel_suggestion(self) -> None:
        """Cancel the pending suggestion. Some editors, such as Neovim, do not cancel outdated requests."""
        if self._suggestion:
            self._suggestion.cancel()

    async def _empty_on_error(self, lookup: Awaitable[list[T]]) -> list[T]:
        try:
            return await lookup
        except (McError, OSError) as error:
            self._warn(describe_error(error))
            return []

    def _warn(self, message: str) -> None:
        self._server.window_show_message(types.ShowMessageParams(types.MessageType.Warning, f"mc: {message}"))
