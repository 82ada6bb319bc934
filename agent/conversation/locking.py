"""One turn at a time in a conversation, across processes. A second would overwrite the first one's messages."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO

from agent.conversation.history import Conversation
from agent.conversation.storage import conversation_file, load_conversation
from indexer.common.filesystem import make_private_folder

_POLL_SECONDS = 0.1


@asynccontextmanager
async def lock_conversation(
    conversation: Conversation, on_wait: Callable[[], None]
) -> AsyncIterator[Conversation]:
    """Wait until nobody else uses a conversation. Gives the saved one, if someone has added to it meanwhile."""
    file = conversation_file(conversation)
    lock_file = make_private_folder(file.parent) / f"{file.stem}.lock"
    lock = _try_lock(lock_file)
    if lock is None:
        on_wait()
    while lock is None:
        await asyncio.sleep(_POLL_SECONDS)
        lock = _try_lock(lock_file)
    with lock:
        try:
            saved = load_conversation(file) if file.exists() else conversation
            yield conversation if saved.updated == conversation.updated else saved
        finally:
            lock_file.unlink(missing_ok=True)


def _try_lock(file: Path) -> IO[bytes] | None:
    lock = file.open("ab")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(
            os.fstat(lock.fileno()), file.stat()
        ):  # Its last holder may have just removed it.
            return lock
    except (BlockingIOError, FileNotFoundError):
        pass
    lock.close()
    return None
