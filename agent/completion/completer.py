"""Produces inline suggestions for the buffers of one repository."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from agent.completion.buffer import EditorBuffer, sendable_path
from agent.completion.context import SignatureFetcher, build_infill_request, signatures_request
from agent.models.errors import ModelError, RetryableError
from agent.models.infill import InfillClient, InfillRequest
from agent.models.providers import Endpoint, resolve_endpoint
from agent.tasks import run_in_daemon_thread
from agent.workspace.secrets import Secrets
from indexer.client import IndexClient
from indexer.common.errors import McError, describe_error
from indexer.common.roots import needs_confirmation
from indexer.common.secrets.masking import MASK
from indexer.common.settings import Settings, load_settings
from indexer.common.syntax import SuggestionTrimmer
from indexer.common.text import normalize_newlines
from indexer.files.tree import WorkingTree
from indexer.protocol import FileSignatures

Value = TypeVar("Value")

_MASK_START = MASK[: MASK.index(":") + 1]  # A model that copies a mask may not finish it.
_NO_MODEL_MESSAGE = "No model is named for completion. Run `mc config completion_model PROVIDER:NAME`."


class InlineCompleter:
    """Runs one `suggest` at a time: cancel and await a call before the next. `warn` gets each problem once."""

    def __init__(self, root: Path, warn: Callable[[str], None], is_optional: bool = False) -> None:
        """With `is_optional`, the completer is silent and idle until a model is named."""
        self._is_optional = is_optional
        self._root = root
        self._warn = warn
        self._tree = WorkingTree(root)
        self._secrets = Secrets(self._tree, keys=())
        self._signatures = SignatureFetcher(root, self._warn_once)
        self._trimmer = SuggestionTrimmer()
        self._trimmer_lock = threading.Lock()
        self._endpoint: Endpoint | None = None
        self._connect_task: asyncio.Task[InfillClient] | None = None
        self._last_suggestion: tuple[EditorBuffer, str] | None = None
        self._shown_warnings: set[str] = set()
        self._is_failing = False
        self._retry_at = 0.0

    async def suggest(self, buffer: EditorBuffer) -> str:
        """Return the text to insert at the cursor, which is empty if there is no suggestion."""
        try:
            suggestion = await self._reuse_last_suggestion(buffer)
            return await self._request_suggestion(buffer) if suggestion is None else suggestion
        except ModelError as error:
            self._record_failure(error)
            await self._disconnect()  # The server may come back with another model or format.
        except (McError, OSError) as error:
            self._warn_once(describe_error(error))
        return ""

    def warm_up(self) -> None:
        """Start the index and do the slow imports. This blocks, and sends nothing to a model."""
        with suppress(McError, OSError):  # The first request meets the same error, and can report it.
            client = IndexClient(self._root)
            if not self._is_optional:
                client.start()
            if load_settings(self._root).completion_model:
                import_module("openai")
                client.ask(signatures_request(EditorBuffer("untitled.py", "", "")))  # Preloads the graph.

    async def aclose(self) -> None:
        self._signatures.close()
        self._trimmer.close()
        await self._disconnect()

    async def _reuse_last_suggestion(self, buffer: EditorBuffer) -> str | None:
        """Return the rest of the last suggestion, if the user has typed a prefix of it."""
        if not self._last_suggestion:
            return None
        earlier, suggestion = self._last_suggestion
        typed = buffer.typed_since(earlier)
        if typed is None or not suggestion.startswith(typed) or (typed and typed == suggestion):
            return None
        rest = suggestion.removeprefix(typed)
        if buffer.after == earlier.after:
            return rest
        return await self._run_trimmer(self._trimmer.trim, buffer, rest)

    async def _request_suggestion(self, buffer: EditorBuffer) -> str:
        settings = load_settings(self._root)  # Each time, so that a change needs no restart of the editor.
        if not settings.completion_model:
            if self._is_optional:
                return ""
            raise McError(_NO_MODEL_MESSAGE)
        if needs_confirmation(self._root):
            raise McError(f"{self._root} is not a project. Open one, or run `mc index` there.")
        if time.monotonic() < self._retry_at:
            return ""
        model = await self._connect(settings)
        await self._secrets.refresh()
        sendable = self._mask_if_sendable(buffer)
        if not sendable:
            return ""
        signatures = await self._fetch_signatures(sendable, settings)
        reply = await self._stream_reply(model, build_infill_request(sendable, signatures), buffer)
        if not model.supports_suffix:
            label = model.endpoint.label
            self._warn_once(f"{label} cannot fill in the middle, so it sees only the code before the cursor.")
        suggestion = await self._run_trimmer(self._trimmer.trim, buffer, self._cut_at_secret(reply))
        self._is_failing = False
        self._last_suggestion = (buffer, suggestion)
        return suggestion

    def _mask_if_sendable(self, buffer: EditorBuffer) -> EditorBuffer | None:
        path = buffer.path if buffer.is_untitled else sendable_path(self._tree, buffer.path)
        return replace(buffer, path=path).masked(self._secrets.masker) if path else None

    async def _fetch_signatures(self, buffer: EditorBuffer, settings: Settings) -> list[FileSignatures]:
        if len(buffer.before) + len(buffer.after) > settings.max_file_size:
            return []
        files = await self._signatures.fetch(signatures_request(buffer))
        # The index knows the secrets in files, but not those in this process's variables.
        return [FileSignatures(path=file["path"], text=self._secrets.mask(file["text"])) for file in files]

    async def _stream_reply(self, model: InfillClient, request: InfillRequest, buffer: EditorBuffer) -> str:
        """Read the reply, and stop the model as soon as it writes past the end of the suggestion."""
        reply = ""
        async with aclosing(model.complete(request)) as chunks:
            async for chunk in chunks:
                reply += chunk.text
                text = normalize_newlines(reply)
                if chunk.is_truncated:
                    return text.rpartition("\n")[0].rstrip() or text
                if "\n" in chunk.text and await self._run_trimmer(self._trimmer.has_ended, buffer, text):
                    break
        return normalize_newlines(reply)

    def _cut_at_secret(self, reply: str) -> str:
        """Cut a reply before the first line that contains a mask or a secret."""
        head, mask, _ = self._secrets.masker.mask(reply).partition(_MASK_START)
        return head.rpartition("\n")[0] if mask else head

    async def _run_trimmer(
        self, method: Callable[[str, str, str, str], Value], buffer: EditorBuffer, text: str
    ) -> Value:
        def run() -> Value:
            with self._trimmer_lock:  # A cancelled request may have left its own call running.
                return method(buffer.language, buffer.before, text, buffer.after)

        return await run_in_daemon_thread(run)

    async def _connect(self, settings: Settings) -> InfillClient:
        """Return the client. Typing does not cancel connecting, during which a server may load its model."""
        endpoint = resolve_endpoint(settings.completion_model, settings)
        if endpoint != self._endpoint:
            await self._disconnect()
            self._endpoint = endpoint
            self._is_failing = False
        self._connect_task = self._connect_task or asyncio.create_task(
            InfillClient.connect(endpoint, settings.model_timeout)
        )
        try:
            model = await asyncio.shield(self._connect_task)
        except Exception:
            self._connect_task = None
            raise
        self._secrets.add_key(model.server.key)
        return model

    async def _disconnect(self) -> None:
        task = self._connect_task
        self._connect_task = None
        if task:
            task.cancel()
            (model,) = await asyncio.gather(task, return_exceptions=True)
            if isinstance(model, InfillClient):
                await model.close()

    def _record_failure(self, error: ModelError) -> None:
        """Warn about the first failure only, until the server has worked again."""
        if not self._is_failing:
            self._warn(f"No suggestions: {error}")
        self._is_failing = True
        if isinstance(error, RetryableError):
            self._retry_at = time.monotonic() + error.retry_after

    def _warn_once(self, message: str) -> None:
        if message not in self._shown_warnings:
            self._shown_warnings.add(message)
            self._warn(message)
