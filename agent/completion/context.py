"""Builds a completion request from the text around the cursor and signatures from other files."""

import asyncio
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from agent.completion.buffer import EditorBuffer
from agent.index import AsyncIndex
from agent.models.infill import InfillRequest
from indexer.client import IndexClient
from indexer.common.errors import McError, describe_error
from indexer.common.text import byte_size
from indexer.protocol import FileSignatures, FindLikelyCalls

_PROMPT_BYTES = 5200  # Under 2,000 tokens for code with more than 2.6 bytes per token.
_SIGNATURES_BYTES = 3000
_MIN_PREFIX_BYTES = 600
_SUFFIX_BYTES = 600
_INDEX_TIMEOUT = 0.5  # Seconds.

_LANGUAGES_BY_COMMENT_MARKER = {
    "#": "python ruby bash fish elixir perl r julia nix yaml toml cmake make dockerfile hcl gdscript",
    "--": "lua haskell sql elm ada",
    ";": "clojure commonlisp elisp fennel racket scheme",
    "%": "erlang latex",
    "//": "c cpp cuda csharp go rust java kotlin scala swift php javascript typescript tsx vue svelte astro zig dart",
}
_COMMENT_MARKERS = {
    language: marker
    for marker, languages in _LANGUAGES_BY_COMMENT_MARKER.items()
    for language in languages.split()
}


def signatures_request(buffer: EditorBuffer) -> FindLikelyCalls:
    return FindLikelyCalls(buffer.path, buffer.before, buffer.after, _SIGNATURES_BYTES)


def build_infill_request(buffer: EditorBuffer, signatures: Sequence[FileSignatures]) -> InfillRequest:
    """Put the most likely file last, nearest to the cursor, and fill the remaining space from the buffer."""
    context_files = tuple((file["path"], file["text"]) for file in reversed(signatures))
    marker = _COMMENT_MARKERS.get(buffer.language, "")
    suffix = _first_lines(buffer.after, _SUFFIX_BYTES)
    overhead = InfillRequest(buffer.path, "", "", context_files, marker).prompt
    available = _PROMPT_BYTES - byte_size(overhead + suffix)
    return InfillRequest(buffer.path, _last_lines(buffer.before, available), suffix, context_files, marker)


def _first_lines(text: str, size: int) -> str:
    """Return up to `size` bytes in whole lines, unless the first line alone is longer."""
    kept = text[:size].encode()[:size].decode(errors="ignore")
    return kept if kept == text else kept[: kept.rfind("\n") + 1] or kept


def _last_lines(text: str, size: int) -> str:
    size = max(size, _MIN_PREFIX_BYTES)
    kept = text[-size:].encode()[-size:].decode(errors="ignore")
    return kept if kept == text else kept.partition("\n")[2] or kept


class SignatureFetcher:
    """Asks the index for signatures, and returns none if it is slow, as during a first build.

    One request runs at a time. A request that timed out keeps running, which warms the index for the next.
    """

    def __init__(self, root: Path, warn: Callable[[str], None]) -> None:
        self._index = AsyncIndex(IndexClient(root))
        self._warn = warn
        self._task: asyncio.Task[list[FileSignatures]] | None = None
        self._deadline = 0.0

    async def fetch(self, request: FindLikelyCalls) -> list[FileSignatures]:
        if self._task and not await self._finishes_in_time(self._task):
            return []
        task = self._task = asyncio.create_task(self._ask(request))
        self._deadline = time.monotonic() + _INDEX_TIMEOUT
        return task.result() if await self._finishes_in_time(task) else []

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    async def _finishes_in_time(self, task: asyncio.Task[list[FileSignatures]]) -> bool:
        await asyncio.wait([task], timeout=max(self._deadline - time.monotonic(), 0))
        return task.done()

    async def _ask(self, request: FindLikelyCalls) -> list[FileSignatures]:
        try:
            return (await self._index.ask(request))["files"]
        except (McError, OSError) as error:
            self._warn(f"Suggestions lack definitions from other files. {describe_error(error)}")
            return []
