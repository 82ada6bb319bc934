"""Everything that enters a conversation passes through here, so that it can be kept true."""

from collections.abc import Collection

from agent.context.instructions import governing
from agent.context.ledger import Quote
from agent.context.notices import describe
from agent.context.window import Window
from agent.conversation.messages import Block, Message, clip, size_of
from agent.conversation.storage import Conversation
from agent.workspace.files import Files
from indexer.base.text import digest


class ContextKeeper:
    def __init__(self, conversation: Conversation, files: Files, window: Window) -> None:
        self._conversation, self._files, self._window = conversation, files, window
        self._unsent: list[tuple[Block, Quote]] = []
        self._edited: set[str] = set()

    def attach(
        self, message: Message, block: Block, quotes: list[Quote], paths: Collection[str] = ()
    ) -> None:
        """Add code or output to a message, with the instructions that govern the files in it."""
        message.blocks.append(block)
        for quote in quotes:
            self._conversation.ledger.record(quote, block.id, self._files.lines)
            self._unsent.append((block, quote))
        self._edited.update(paths)
        live = {held.id for held in self._conversation.blocks()}
        room = self._window.bytes(0.15)
        for path in dict.fromkeys([*paths, *(quote.path for quote in quotes)]):
            for name, text in governing(self._files.root, path).items():
                if (key := digest(f"{name} {text}".encode())) not in live and room > 200:
                    live.add(key)
                    rule = f"[mc] For files such as {path}, follow {name}:\n{clip(text, room)}"
                    message.blocks.append(Block(rule, f"[mc] See also {name}.", id=key))
                    room -= size_of(rule)

    def note_delivery(self) -> None:
        """The model has answered, so it has now read what was attached and not dropped."""
        live = {block.id for block in self._conversation.blocks()}
        for block, quote in self._unsent:
            if block.id in live:
                self._files.note_seen(quote)
        self._unsent, self._edited = [], set()

    def follow_disk(self, message: Message) -> None:
        """Declare outdated text void and give the new text, in a message that has not been sent yet."""
        blocks = {block.id: block for block in self._conversation.blocks()}
        room = self._window.bytes(0.25)
        for change in self._conversation.ledger.follow(self._files.lines, blocks):
            for block_id in change.spent:
                blocks[block_id].outdated = True
            notice, quotes = describe(change, room, change.path in self._edited)
            room -= size_of(notice.text)
            message.blocks.append(notice)
            for quote in quotes:
                self._conversation.ledger.record(quote, notice.id, self._files.lines)
