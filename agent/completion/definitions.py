"""Asks the index for definitions, and does without them when it is slow, as during a first build."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from agent.index import AsyncIndex
from indexer.api import FindLikelyCalls, IndexClient, Signatures
from indexer.common.errors import McError, describe_error

_PATIENCE = 0.5  # Seconds.


class Definitions:
    """One question is open at a time. One that nobody waits for still warms the index for the next."""

    def __init__(self, root: Path, warn: Callable[[str], None]) -> None:
        self._index = AsyncIndex(IndexClient(root))
        self._warn = warn
        self._asking: asyncio.Task[list[Signatures]] | None = None
        self._deadline = 0.0

    async def find(self, question: FindLikelyCalls) -> list[Signatures]:
        if self._asking and not await self._is_answered(self._asking):
            return []
        asking = self._asking = asyncio.create_task(self._ask(question))
        self._deadline = time.monotonic() + _PATIENCE
        return asking.result() if await self._is_answered(asking) else []

    def close(self) -> None:
        if self._asking:
            self._asking.cancel()

    async def _is_answered(self, asking: asyncio.Task[list[Signatures]]) -> bool:
        await asyncio.wait([asking], timeout=max(self._deadline - time.monotonic(), 0))
        return asking.done()

    async def _ask(self, question: FindLikelyCalls) -> list[Signatures]:
        try:
            return (await self._index.ask(question))["files"]
        except (McError, OSError) as error:
            self._warn(f"Suggestions lack definitions from other files. {describe_error(error)}")
            return []
