"""One suggestion at a time, for the buffers of one repository."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from agent.completion.admission import admitted_path
from agent.completion.buffer import Buffer
from agent.completion.definitions import Definitions
from agent.completion.prompt import gap_for, question_for
from agent.models.errors import ServerError, Transient
from agent.models.infill import Gap, InfillModel
from agent.models.presets import Endpoint, resolve_endpoint
from agent.tasks import run_in_daemon_thread
from agent.workspace.secrets import Secrets
from indexer.api import IndexClient, Signatures, SuggestionTrimmer
from indexer.common.errors import McError, describe_error
from indexer.common.roots import needs_confirmation
from indexer.common.secrets.masking import MASK
from indexer.common.settings import Settings, load_settings
from indexer.common.text import normalize_newlines
from indexer.files.tree import WorkingTree

Value = TypeVar("Value")

_MASK_START = MASK[: MASK.index(":") + 1]  # A model that copies a mask may not finish it.
_NO_MODEL = "No model is named for completion. Run `mc config completion_model PROVIDER:NAME`."


class Completer:
    """Cancel a call of `suggest`, and let it end, before the next. `warn` hears each problem once."""

    def __init__(self, root: Path, warn: Callable[[str], None]) -> None:
        self._root = root
        self._warn = warn
        self._tree = WorkingTree(root)
        self._secrets = Secrets(self._tree, keys=())
        self._definitions = Definitions(root, self._say_once)
        self._trimmer = SuggestionTrimmer()
        self._trimming = threading.Lock()
        self._endpoint: Endpoint | None = None
        self._opening: asyncio.Task[InfillModel] | None = None
        self._last: tuple[Buffer, str] | None = None
        self._said: set[str] = set()
        self._is_failing = False
        self._resting_until = 0.0

    async def suggest(self, buffer: Buffer) -> str:
        """The text to insert at the cursor, which is empty if there is none."""
        try:
            suggestion = await self._rest_of_last(buffer)
            if suggestion is None:
                suggestion = await self._ask(buffer)
            return suggestion
        except ServerError as error:
            self._note_failure(error)
            await self._close_model()  # The server may come back with another model, and another form.
        except (McError, OSError) as error:
            self._say_once(describe_error(error))
        return ""

    def warm_up(self) -> None:
        """Start the index, and do now what would hold up the first suggestion. This blocks, and sends nothing."""
        with suppress(McError, OSError):  # The first request meets the same error, and can report it.
            client = IndexClient(self._root)
            client.start()
            if load_settings(self._root).completion_model:
                import_module("openai")
                client.ask(question_for(Buffer("untitled.py", "", "")))  # The graph then reads ahead.

    async def aclose(self) -> None:
        self._definitions.close()
        self._trimmer.close()
        await self._close_model()

    async def _rest_of_last(self, buffer: Buffer) -> str | None:
        """What is left of the last suggestion, if the user is typing along it."""
        if not self._last:
            return None
        earlier, suggestion = self._last
        typed = buffer.typed_since(earlier)
        if typed is None or not suggestion.startswith(typed) or (typed and typed == suggestion):
            return None
        rest = suggestion.removeprefix(typed)
        return rest if buffer.after == earlier.after else await self._parse(self._trimmer.trim, buffer, rest)

    async def _ask(self, buffer: Buffer) -> str:
        settings = load_settings(self._root)  # Each time, so that a change needs no restart of the editor.
        if not settings.completion_model:
            raise McError(_NO_MODEL)
        if needs_confirmation(self._root):
            raise McError(f"{self._root} is not a project. Open one, or run `mc index` there.")
        if time.monotonic() < self._resting_until:
            return ""
        model = await self._model(settings)
        await self._secrets.refresh()
        sendable = self._sendable(buffer)
        if not sendable:
            return ""
        definitions = await self._definitions_for(sendable, settings)
        reply = await self._reply(model, gap_for(sendable, definitions), buffer)
        if not model.takes_suffix:
            label = model.server.endpoint.label
            self._say_once(f"{label} cannot fill in the middle, so it sees only the code before the cursor.")
        suggestion = await self._parse(self._trimmer.trim, buffer, self._before_masks(reply))
        self._is_failing = False
        self._last = (buffer, suggestion)
        return suggestion

    def _sendable(self, buffer: Buffer) -> Buffer | None:
        path = buffer.path if buffer.is_untitled else admitted_path(self._tree, buffer.path)
        return replace(buffer, path=path).masked(self._secrets.masker) if path else None

    async def _definitions_for(self, buffer: Buffer, settings: Settings) -> list[Signatures]:
        if len(buffer.before) + len(buffer.after) > settings.max_file_size:
            return []
        files = await self._definitions.find(question_for(buffer))
        # The index knows the secrets in files, but not those in this process's variables.
        return [Signatures(path=file["path"], text=self._secrets.mask(file["text"])) for file in files]

    async def _reply(self, model: InfillModel, gap: Gap, buffer: Buffer) -> str:
        """The model is stopped as soon as it has written past the end of the suggestion."""
        reply = ""
        async with aclosing(model.fill(gap)) as pieces:
            async for piece in pieces:
                reply += piece.text
                text = normalize_newlines(reply)
                if piece.is_cut:
                    return text.rpartition("\n")[0].rstrip() or text
                if "\n" in piece.text and await self._parse(self._trimmer.has_ended, buffer, text):
                    break
        return normalize_newlines(reply)

    def _before_masks(self, reply: str) -> str:
        """A reply up to the line that has a mask, or a secret."""
        head, mask, _ = self._secrets.masker.mask(reply).partition(_MASK_START)
        return head.rpartition("\n")[0] if mask else head

    async def _parse(self, step: Callable[[str, str, str, str], Value], buffer: Buffer, text: str) -> Value:
        def run() -> Value:
            with self._trimming:  # A cancelled request may have left its own call running.
                return step(buffer.language, buffer.before, text, buffer.after)

        return await run_in_daemon_thread(run)

    async def _model(self, settings: Settings) -> InfillModel:
        """Typing does not cancel the opening, during which a server may be loading its model."""
        endpoint = resolve_endpoint(settings.completion_model, settings)
        if endpoint != self._endpoint:
            await self._close_model()
            self._endpoint = endpoint
            self._is_failing = False
        self._opening = self._opening or asyncio.create_task(
            InfillModel.open(endpoint, settings.model_timeout)
        )
        try:
            model = await asyncio.shield(self._opening)
        except Exception:
            self._opening = None
            raise
        self._secrets.add_key(model.server.key)
        return model

    async def _close_model(self) -> None:
        opening = self._opening
        self._opening = None
        if opening:
            opening.cancel()
            (model,) = await asyncio.gather(opening, return_exceptions=True)
            if isinstance(model, InfillModel):
                await model.server.aclose()

    def _note_failure(self, error: ServerError) -> None:
        """One message, however the failures differ, until the server has worked again."""
        if not self._is_failing:
            self._warn(f"No suggestions: {error}")
        self._is_failing = True
        if isinstance(error, Transient):
            self._resting_until = time.monotonic() + error.wait

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._warn(message)
