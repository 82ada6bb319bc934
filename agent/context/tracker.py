"""Code enters a conversation only through here, so that what the model was shown can be kept true."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from agent.context.instructions import fit, instructions_for
from agent.context.notices import describe_change
from agent.context.shown_lines import FileChange, ShownLines
from agent.context.window import Window
from agent.conversation.history import Conversation
from agent.conversation.messages import DroppablePart, InputMessage, NoticePart, ResultPart, RetrievedPart
from agent.conversation.quotes import FileRevision, Quote
from agent.sizes import byte_size
from agent.workspace.files import Files, ReadLog
from indexer.api import LineRange
from indexer.common.text import digest

# Shares of the window's room, for each message.
_NOTICES_SHARE = 0.25
_INSTRUCTIONS_SHARE = 0.15

_SHORTEST_INSTRUCTIONS = 200


class Forecast(NamedTuple):
    """How things will stand once the model has been told of the changes on disk."""

    held: tuple[LineRange, ...]
    notices_size: int


class ContextTracker:
    def __init__(self, conversation: Conversation, files: Files, reads: ReadLog, window: Window) -> None:
        self.ledger = ShownLines(conversation.shown, files.lines)
        self.warnings: list[str] = []  # For the user, about instructions that did not fit.
        self._conversation = conversation
        self._root = files.root
        self.sources = files.sources
        self._reads = reads
        self._window = window
        self._undelivered: list[tuple[str, Quote]] = []  # Each with the id of its part.
        self._notices_size = 0  # Since the model last answered.

    def add(
        self,
        message: InputMessage,
        part: RetrievedPart | ResultPart,
        quotes: list[Quote],
        revision: FileRevision | None = None,
    ) -> None:
        """Add code or a result to a message, with the instructions that govern the files in it.

        What had changed in those files is told first, so that no notice calls the part's own lines void.
        The result of an edit comes with its `revision`, of which no notice then tells again.
        """
        if revision:
            paths = [revision.path]
            self._report(message, self.ledger.as_of(revision.before), paths)
            self._mark_outdated(self.ledger.follow_edit(revision, self._conversation.live_parts()))
            ledger = self.ledger.as_of(revision.after)
        else:
            paths = [quote.path for quote in quotes]
            self._report(message, self.ledger, paths, shown_next=quotes)
            ledger = self.ledger
        message.add(part)
        for quote in quotes:
            ledger.record(quote, part.id)
            self._undelivered.append((part.id, quote))
        self._add_instructions(message, paths)

    def extend(self, part: DroppablePart, text: str, quotes: list[Quote]) -> None:
        """Add to a part that has not been sent yet."""
        part.text = f"{part.text}\n{text}".lstrip()
        for quote in quotes:
            self.ledger.record(quote, part.id)

    def report_changes(self) -> None:
        """Declare outdated text void and give the new text, in the message that is about to be sent."""
        self._report(self._conversation.last_input, self.ledger)

    def forecast(self) -> Forecast:
        """What `report_changes` would lead to. This changes nothing."""
        ledger = self.ledger.copy()
        size = sum(byte_size(notice.text) for _, notice in self._follow_disk(ledger))
        return Forecast(ledger.held(), size)

    def confirm_delivery(self) -> None:
        """The model has answered, so it has now read what was added and not dropped."""
        live_parts = self._conversation.live_parts()
        for part_id, quote in self._undelivered:
            if part_id in live_parts:
                self._reads.record_quote(quote)
        self._undelivered.clear()
        self._notices_size = 0

    def _report(
        self,
        message: InputMessage,
        ledger: ShownLines,
        paths: Collection[str] | None = None,
        shown_next: Collection[Quote] = (),
    ) -> None:
        for change, notice in self._follow_disk(ledger, paths, shown_next):
            self._mark_outdated(change.outdated_parts)
            self._notices_size += byte_size(notice.text)
            message.add(notice)

    def _mark_outdated(self, part_ids: set[str]) -> None:
        live_parts = self._conversation.live_parts()
        for part_id in part_ids:
            live_parts[part_id].outdated = True

    def _follow_disk(
        self, ledger: ShownLines, paths: Collection[str] | None = None, shown_next: Collection[Quote] = ()
    ) -> Iterator[tuple[FileChange, NoticePart]]:
        room = self._window.share(_NOTICES_SHARE) - self._notices_size
        for change in ledger.follow_disk(self._conversation.live_parts(), paths):
            notice, quotes = describe_change(change, room, shown_next)
            room -= byte_size(notice.text)
            for quote in quotes:
                ledger.record(quote, notice.id)
            yield change, notice

    def _add_instructions(self, message: InputMessage, paths: list[str]) -> None:
        given = set(self._conversation.live_parts())
        room = self._window.share(_INSTRUCTIONS_SHARE)
        for path in dict.fromkeys(paths):
            source, _ = self.sources.split(path)
            if source:  # The repository's rules are not about it, and its own are not the user's.
                continue
            for name, text in instructions_for(self._root, path).items():
                part_id = digest(f"{name} {text}".encode())  # The same text is never in the window twice.
                if part_id in given or room <= _SHORTEST_INSTRUCTIONS:
                    continue
                given.add(part_id)
                fitted = fit(self._root, name, text, room)
                if fitted.warning:
                    self.warnings.append(fitted.warning)
                notice = f"[mc] For files such as {path}, follow {name}:\n{fitted.text}\n[mc] End of {name}."
                message.add(NoticePart(notice, f"[mc] See also {name}.", id=part_id))
                room -= byte_size(notice)
