"""Conversations on disk: one private JSON file each, rewritten after every step."""

import json
import time
from pathlib import Path

import msgspec

from agent.conversation.history import Conversation
from agent.conversation.migrations import FORMAT, migrate
from indexer.common.errors import McError, UsageError
from indexer.common.filesystem import make_private_folder, write_atomically
from indexer.common.folders import app_folder, root_key


def save_conversation(conversation: Conversation) -> None:
    updated = time.time()
    kept = msgspec.structs.replace(conversation, shown=conversation.shown.for_saving(), updated=updated)
    saved = {"format": FORMAT, **msgspec.to_builtins(kept, enc_hook=str)}
    file = conversation_file(conversation)
    make_private_folder(file.parent)
    write_atomically(file, json.dumps(saved).encode())
    conversation.updated = updated  # Only now, so that a failed save does not look like someone else's.


def conversation_file(conversation: Conversation) -> Path:
    return _folder(conversation.root) / f"{conversation.id}.json"


def load_conversation(file: Path) -> Conversation:
    """Open a conversation of any released format. The file stays as it is until the next save."""
    try:
        saved = json.loads(file.read_bytes())
        if saved["format"] > FORMAT:
            raise McError(f"{file} was saved by a newer mc. Upgrade mc to open it.")
        conversation = msgspec.convert(migrate(saved), Conversation, dec_hook=lambda _, root: Path(root))
    except (ValueError, LookupError, TypeError, AttributeError, msgspec.ValidationError):
        raise McError(f"{file} is damaged. `mc history --delete {file.stem}` removes it.") from None
    conversation.answer_open_calls()
    return conversation


def conversation_files(root: Path) -> list[Path]:
    """The files of a repository's conversations, newest first."""
    return sorted(_folder(root).glob("*.json"), key=lambda file: -file.stat().st_mtime_ns)


def find_conversation(root: Path, id_prefix: str | None = None) -> Path:
    """The file of the conversation whose id starts with `id_prefix`, or of the latest one."""
    if id_prefix == "":
        raise UsageError("The conversation's id is empty. `mc history` lists them.")
    files = [file for file in conversation_files(root) if file.stem.startswith(id_prefix or "")]
    if not files:
        which = f"conversation `{id_prefix}`" if id_prefix else "earlier conversation"
        raise McError(f"There is no {which} in {root}. `mc history` lists them.")
    if id_prefix and len(files) > 1:
        raise McError(f"Several conversations start with `{id_prefix}`. Give more of the id.")
    return files[0]


def _folder(root: Path) -> Path:
    return app_folder("data") / "conversations" / root_key(root)
