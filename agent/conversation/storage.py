"""A conversation, and its file. Only its user can read that, and it is rewritten after every step."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from agent.context.ledger import Ledger, Shown
from agent.conversation.messages import Block, Message, new_id
from indexer.base.errors import McError, UsageError
from indexer.base.folders import folder, make_private, root_key, write_atomically

FORMAT = 1
_UNFINISHED = "Error: mc was interrupted before this call returned. It may have run in part."


@dataclass
class Conversation:
    root: Path
    id: str = field(default_factory=new_id)
    model: str = ""
    updated: float = 0.0
    unchecked: bool = False  # Files have changed, and no turn has ended well since.
    messages: list[Message] = field(default_factory=list)  # What the model is sent.
    archive: list[Message] = field(default_factory=list)  # What a summary has replaced.
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def requests(self) -> list[str]:
        """The user's own words, oldest first."""
        return [message.text for message in self.transcript() if message.origin == "user"]

    @property
    def title(self) -> str:
        return " ".join("".join(self.requests[:1]).split())[:100]

    def transcript(self) -> list[Message]:
        return sorted(self.archive + self.messages, key=lambda message: message.time)

    def blocks(self) -> list[Block]:
        return [block for message in self.messages for block in message.blocks if not block.dropped]

    def mask(self, mask: Callable[[str], str]) -> None:
        for message in self.messages + self.archive:
            message.text = mask(message.text)
            for block in message.blocks:
                block.text, block.stand_in = mask(block.text), mask(block.stand_in)
            for call in message.calls:
                call.arguments = json.dumps(call.masked_arguments(mask), ensure_ascii=False)

    def answer_open_calls(self) -> None:
        """Servers refuse a history in which a call has no result."""
        answered = {message.call_id for message in self.messages}
        for call in [call for message in self.messages for call in message.calls if call.id not in answered]:
            self.messages.append(Message("tool", _UNFINISHED, call_id=call.id))

    def save(self) -> None:
        self.updated = time.time()
        saved = {"format": FORMAT, **vars(self), "root": str(self.root)}
        file = make_private(_folder(self.root)) / f"{self.id}.json"
        write_atomically(file, json.dumps(saved, default=asdict).encode())


def conversation_files(root: Path) -> list[Path]:
    """The newest first."""
    return sorted(_folder(root).glob("*.json"), key=lambda file: -file.stat().st_mtime_ns)


def find_conversation(root: Path, id_start: str | None = None) -> Path:
    """The file of the conversation whose id starts so; with no id, of the latest."""
    if id_start == "":
        raise UsageError("The conversation's id is empty. `mc history` lists them.")
    files = [file for file in conversation_files(root) if file.stem.startswith(id_start or "")]
    if not files:
        which = f"conversation `{id_start}`" if id_start else "earlier conversation"
        raise McError(f"There is no {which} in {root}. `mc history` lists them.")
    if id_start and len(files) > 1:
        raise McError(f"Several conversations start with `{id_start}`. Give more of the id.")
    return files[0]


def load_conversation(file: Path) -> Conversation:
    try:
        saved = json.loads(file.read_bytes())
        if saved.pop("format") > FORMAT:
            raise McError(f"{file} was saved by a newer mc. Upgrade mc to open it.")
        ledger = Ledger([Shown(*item) for item in saved["ledger"]["shown"]], saved["ledger"]["versions"])
        lists = {name: [Message.from_json(item) for item in saved[name]] for name in ("messages", "archive")}
        conversation = Conversation(**saved | lists | {"root": Path(saved["root"]), "ledger": ledger})
    except (ValueError, KeyError, TypeError, AttributeError):
        raise McError(f"{file} is damaged. `mc history --delete {file.stem}` removes it.") from None
    conversation.answer_open_calls()
    return conversation


def _folder(root: Path) -> Path:
    return folder("data") / "conversations" / root_key(root)
