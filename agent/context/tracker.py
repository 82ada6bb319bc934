"""Records the code that enters a conversation, and tells the model when that code changes on disk."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from agent import prompts
from agent.context.instructions import fit_instructions, instructions_for
from agent.context.shown_lines import ShownLines, ShownLinesChange, format_line_spans
from agent.context.window import ContextWindow
from agent.conversation.history import Conversation
from agent.conversation.messages import DroppablePart, InputMessage, NoticePart, ResultPart, RetrievedPart
from agent.conversation.quotes import FileRevision, Quote
from agent.workspace.files import Files, ReadLog
from indexer.common.text import byte_size, digest
from indexer.passages import code_fence, number_lines
from indexer.protocol import LineRange

# Fractions of the context window, per message.
_NOTICES_FRACTION = 0.25
_INSTRUCTIONS_FRACTION = 0.15

_MIN_INSTRUCTIONS_BYTES = 200
_MAX_SENTENCES = 8  # At most this many describe insertions, and as many describe moves.
_MAX_NOTICE_BYTES = 4000  # Per step. Beyond this, new lines are left for the model to read.
_MAX_DESCRIBED_FILES = 4  # If more change at once, as after `sed` or a formatter, they are only listed.
_MAX_LISTED_FILES = 30


@dataclass
class ContextTracker:
    """All code enters a conversation through this class, so that `shown_lines` is complete."""

    conversation: Conversation
    files: Files
    reads: ReadLog
    window: ContextWindow
    warnings: list[str]  # About instruction files.

    def __post_init__(self) -> None:
        self.shown_lines = ShownLines(self.conversation.shown, self.files.lines)
        self._unsent_quotes: list[tuple[str, Quote]] = []  # With their part ids.
        self._notice_bytes = 0  # Since the model's last reply.

    def add(
        self,
        message: InputMessage,
        part: RetrievedPart | ResultPart,
        quotes: list[Quote],
        revision: FileRevision | None = None,
    ) -> None:
        """Add retrieved code or a tool result to a message, with the instructions that apply to its files.

        Earlier changes to those files are reported first, so that no notice calls the new part out of date.
        The result of an edit comes with its `revision`, so that the edit is not reported as a change.
        """
        if revision:
            paths = [revision.path]
            self._add_change_notices(message, self.shown_lines.with_content(revision.before), paths)
            self._mark_outdated(self.shown_lines.apply_edit(revision, self.conversation.live_parts()))
            shown_lines = self.shown_lines.with_content(revision.after)
        else:
            paths = [quote.path for quote in quotes]
            self._add_change_notices(message, self.shown_lines, paths, upcoming=quotes)
            shown_lines = self.shown_lines
        message.add(part)
        for quote in quotes:
            shown_lines.record(quote, part.id)
            self._unsent_quotes.append((part.id, quote))
        self._add_instructions(message, paths)

    def extend(self, part: DroppablePart, text: str, quotes: list[Quote]) -> None:
        """Append to a part that has not been sent yet."""
        part.text = f"{part.text}\n{text}".lstrip()
        for quote in quotes:
            self.shown_lines.record(quote, part.id)

    def add_file_change_notices(self) -> None:
        """Add a notice to the next message for each shown file that has changed."""
        self._add_change_notices(self.conversation.last_input, self.shown_lines)

    def preview_changes(self) -> tuple[tuple[LineRange, ...], int]:
        """Return the lines that `add_file_change_notices` would leave in context, and its notices' bytes."""
        shown_lines = self.shown_lines.copy()
        changes = shown_lines.sync_with_disk(self.conversation.live_parts())
        size = sum(byte_size(notice.text) for notice in self._describe_changes(changes, shown_lines))
        return shown_lines.in_context(), size

    def mark_seen_by_model(self) -> None:
        """Mark the code that was added, and not dropped, as read. Call this after each reply of the model."""
        live_parts = self.conversation.live_parts()
        for part_id, quote in self._unsent_quotes:
            if part_id in live_parts:
                self.reads.record_quote(quote)
        self._unsent_quotes.clear()
        self._notice_bytes = 0

    def _add_change_notices(
        self,
        message: InputMessage,
        shown_lines: ShownLines,
        paths: Collection[str] | None = None,
        upcoming: Collection[Quote] = (),
    ) -> None:
        changes = shown_lines.sync_with_disk(self.conversation.live_parts(), paths)
        self._mark_outdated(changes)
        for notice in self._describe_changes(changes, shown_lines, upcoming):
            self._notice_bytes += byte_size(notice.text)
            message.add(notice)

    def _describe_changes(
        self, changes: list[ShownLinesChange], shown_lines: ShownLines, upcoming: Collection[Quote] = ()
    ) -> Iterator[NoticePart]:
        """Yield the notices for these changes, and record the new lines that they quote."""
        paths = sorted({change.path for change in changes})
        if len(paths) > _MAX_DESCRIBED_FILES:
            others = " and others" if len(paths) > _MAX_LISTED_FILES else ""
            listed = ", ".join(paths[:_MAX_LISTED_FILES]) + others
            yield NoticePart.permanent(prompts.FILES_CHANGED.format(count=len(paths), files=listed))
            return
        remaining = min(self.window.byte_budget(_NOTICES_FRACTION), _MAX_NOTICE_BYTES) - self._notice_bytes
        for change in changes:
            notice, quotes = _change_notice(change, remaining, upcoming)
            remaining -= byte_size(notice.text)
            for quote in quotes:
                shown_lines.record(quote, notice.id)
            yield notice

    def _mark_outdated(self, changes: list[ShownLinesChange]) -> None:
        live_parts = self.conversation.live_parts()
        for change in changes:
            for part_id in change.outdated_parts:
                live_parts[part_id].outdated = True

    def _add_instructions(self, message: InputMessage, paths: list[str]) -> None:
        present = set(self.conversation.live_parts())
        remaining = self.window.byte_budget(_INSTRUCTIONS_FRACTION)
        for path in dict.fromkeys(paths):
            source, _ = self.files.sources.split(path)
            if source:  # Neither this repository's instructions nor that source's own apply.
                continue
            for name, text in instructions_for(self.files.root, path, self.warnings.append).items():
                part_id = digest(f"{name} {text}".encode())  # So that the same text is not added twice.
                if part_id in present or remaining <= _MIN_INSTRUCTIONS_BYTES:
                    continue
                present.add(part_id)
                fitted = fit_instructions(self.files.root, name, text, remaining, self.warnings.append)
                notice = prompts.FOLDER_INSTRUCTIONS.format(path=path, name=name, text=fitted)
                placeholder = prompts.FOLDER_INSTRUCTIONS_DROPPED.format(name=name)
                message.add(NoticePart(notice, placeholder, id=part_id))
                remaining -= byte_size(notice)


def why_shown(conversation: Conversation, lines: LineRange) -> str:
    """Explain to the user why these lines are in the model's context."""
    parts = conversation.live_parts()
    reasons = []
    for shown in conversation.shown.ranges:
        is_same_cell = shown.path == lines.path and shown.cell == lines.cell
        if not (is_same_cell and lines.start <= shown.start <= lines.end and shown.part_id in parts):
            continue
        match parts[shown.part_id]:
            case RetrievedPart(reasons=by_path):
                reasons.append(by_path.get(shown.path, "retrieved"))
            case ResultPart():
                reasons.append("from a tool's result")
            case _:
                reasons.append("changed on disk")
    return "; ".join(dict.fromkeys(reasons))


def _change_notice(
    change: ShownLinesChange, limit: int, upcoming: Collection[Quote]
) -> tuple[NoticePart, list[Quote]]:
    """Return a notice with the new lines that fit in `limit` bytes, except those in `upcoming`, and its quotes."""
    file = f"{change.path} (cell {change.cell})" if change.cell else change.path
    if change.lines is None:
        return NoticePart.permanent(prompts.FILE_DELETED.format(file=file)), []
    quotes = []
    omitted = []
    for span in change.new:
        quote = Quote(change.path, span.start, change.lines[span.start - 1 : span.end], change.cell)
        size = byte_size(number_lines(quote.lines, quote.start))
        if any(other.contains(quote) for other in upcoming):
            continue
        if size <= limit:
            limit -= size
            quotes.append(quote)
        else:
            omitted.append(span)
    paragraphs = [" ".join([prompts.FILE_CHANGED.format(file=file), *_describe_change(change)])]
    if quotes:
        code = "\n...\n".join(number_lines(quote.lines, quote.start) for quote in quotes)
        paragraphs.append(prompts.NEW_LINES.format(code=code_fence(code)))
    if omitted:
        paragraphs.append(prompts.NEW_LINES_OMITTED.format(lines=format_line_spans(omitted)))
    return NoticePart("\n".join(paragraphs), prompts.FILE_CHANGED_DROPPED.format(file=file)), quotes


def _describe_change(change: ShownLinesChange) -> Iterator[str]:
    """Yield sentences about the lines that changed, were inserted and moved."""
    if change.stale:
        yield prompts.LINES_CHANGED.format(lines=format_line_spans(change.stale))
    for line, number in sorted(change.inserted.items())[:_MAX_SENTENCES]:
        template = prompts.LINES_INSERTED if line else prompts.LINES_INSERTED_AT_START
        yield template.format(lines="1 line was" if number == 1 else f"{number:,} lines were", line=line)
    if len(change.inserted) > _MAX_SENTENCES:
        yield prompts.MORE_LINES_INSERTED
    for span, shift in change.moved[:_MAX_SENTENCES]:
        old, new = format_line_spans([span]), format_line_spans([span.shifted(shift)])
        yield prompts.LINES_MOVED.format(old=old.capitalize(), new=new)
    if len(change.moved) > _MAX_SENTENCES:
        yield prompts.MORE_LINES_MOVED
