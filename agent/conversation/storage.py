"""Saves, loads and locks conversations. Each is one private JSON file, rewritten after every step."""

import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import msgspec

from agent.conversation.history import Conversation
from agent.conversation.migrations import FORMAT, migrate
from indexer.common.errors import McError, UsageError
from indexer.common.filesystem import make_private_folder, write_atomically
from indexer.common.folders import app_folder, root_key
from indexer.sources.types import Transcript

_MAX_RECENT_CONVERSATIONS = 20


def save_conversation(conversation: Conversation) -> None:
    updated = time.time()
    copy = msgspec.structs.replace(conversation, shown=conversation.shown.for_saving(), updated=updated)
    saved = {"format": FORMAT, **msgspec.to_builtins(copy, enc_hook=str)}
    file = conversation_file(conversation)
    make_private_folder(file.parent)
    write_atomically(file, json.dumps(saved).encode())
    conversation.updated = updated  # Set last, so that a failed save is not mistaken for another process's.


def conversation_file(conversation: Conversation) -> Path:
    return _folder(conversation.root) / f"{conversation.id}.json"


def load_conversation(file: Path) -> Conversation:
    """Load a conversation in any released format. The file is not upgraded until the next save."""
    try:
        saved = json.loads(file.read_bytes())
        if saved["format"] > FORMAT:
            raise McError(f"{file} was saved by a newer mc. Upgrade mc to open it.")
        conversation = msgspec.convert(migrate(saved), Conversation, dec_hook=lambda _, root: Path(root))
    except (ValueError, LookupError, TypeError, AttributeError, msgspec.ValidationError):
        raise McError(f"{file} is damaged. `mc history --delete {file.stem}` removes it.") from None
    conversation.close_interrupted_calls()
    return conversation


def conversation_files(root: Path) -> list[Path]:
    """Return the files of a repository's conversations, newest first."""
    return sorted(_folder(root).glob("*.json"), key=lambda file: -file.stat().st_mtime_ns)


def recent_conversations(root: Path) -> list[Conversation]:
    """Load the latest conversations, the newest first."""
    conversations = []
    for file in conversation_files(root)[:_MAX_RECENT_CONVERSATIONS]:
        with suppress(McError):
            conversations.append(load_conversation(file))
    return conversations


def find_conversation(root: Path, id_prefix: str | None = None) -> Path:
    """Return the file of the conversation whose id starts with `id_prefix`, or of the latest one."""
    if id_prefix == "":
        raise UsageError("The conversation's id is empty. `mc history` lists them.")
    files = [file for file in conversation_files(root) if file.stem.startswith(id_prefix or "")]
    if not files:
        which = f"conversation `{id_prefix}`" if id_prefix else "earlier conversation"
        raise McError(f"There is no {which} in {root}. `mc history` lists them.")
    if id_prefix and len(files) > 1:
        raise McError(f"Several conversations start with `{id_prefix}`. Give more of the id.")
    return files[0]


@asynccontextmanager
async def lock_conversation(
    conversation: Conversation, on_wait: Callable[[], None]
) -> AsyncIterator[Conversation]:
    """Lock a conversation across processes, so that two turns cannot overwrite each other's messages.

    Yield the saved version if another process has changed it, and otherwise `conversation` itself.
    """
    from filelock import AsyncFileLock, Timeout  # Imports asyncio, which commands that only read do not need.

    file = conversation_file(conversation)
    lock_file = make_private_folder(file.parent) / f"{file.stem}.lock"
    lock = AsyncFileLock(lock_file, run_in_executor=False)
    try:
        await lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        await lock.acquire()
    try:
        saved = load_conversation(file) if file.exists() else conversation
        yield conversation if saved.updated == conversation.updated else saved
    finally:
        lock_file.unlink(missing_ok=True)  # Safe while held: filelock retries if it locks a deleted file.
        await lock.release()


def _folder(root: Path) -> Path:
    return app_folder("data") / "conversations" / root_key(root)


def list_transcripts(root: Path) -> list[Transcript]:
    """Return the saved conversations as documents for the `conversations` source to index."""
    return [Transcript(file.stem, file, partial(_as_markdown, file)) for file in conversation_files(root)]


def _as_markdown(file: Path) -> str:
    """Render the requests and answers. Each request is a heading, so that it also labels the chunks of its answer."""
    saved = load_conversation(file)
    parts = [f"Conversation {file.stem}, {datetime.fromtimestamp(saved.updated):%Y-%m-%d}"]
    for role, text in saved.utterances():
        if role == "user":
            first_line, _, rest = text.strip().partition("\n")
            parts += [f"# {first_line}", rest.strip()]
        else:
            parts.append(f"Answer:\n{text.strip()}")
    return "\n\n".join(filter(None, parts)) + "\n"
