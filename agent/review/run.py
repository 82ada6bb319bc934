"""Runs a review: read the diff, review it part by part, and merge the findings."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from agent import events, prompts
from agent.agent import Agent
from agent.context.citations import check_citations, check_location, relative_path
from agent.context.shown_lines import ShownLines
from agent.conversation.history import Conversation
from agent.conversation.inputs import Inbox, UserPrompt
from agent.events import Done, Emit, Event, Failure, InfoNotice, Notice, StopReason
from agent.index import AsyncIndex
from agent.loop import Turn
from agent.models.cost import format_dollars
from agent.permissions.policy import Policy
from agent.review.diff import ReviewDiff, read_diff
from agent.review.findings import OmittedFile, Review, ReviewFinding, parse_findings, rank_findings
from agent.review.parts import FileExcerpt, ReviewPart, paths_in, split_into_parts
from agent.review.report import PartStarted, ReviewFinished, as_markdown, describe_base
from agent.review.request import Purpose, RelatedCode, context_lines, diff_limit, review_prompt
from agent.session import ModelConnection, Session, take_setup_warnings
from agent.tasks import run_in_daemon_thread
from indexer import protocol
from indexer.common.errors import McError, UsageError
from indexer.common.git.process import GitError
from indexer.common.secrets.masking import Secret
from indexer.common.text import pluralize

_MAX_CONSECUTIVE_FAILURES = 3
_RESPLIT_FRACTION = 0.85  # The remaining parts are split again if their limit shrinks below this.
_NO_MODEL = (
    "No model is named. Run `mc config model PROVIDER:NAME`, or give --model. "
    "`mc impact` shows what a change touches without one."
)


async def review_change(agent: Agent, base: str, emit: Emit, focus: str = "", keep: bool = False) -> Review:
    """Review the uncommitted change, or the work since `base`, with the agent's model and on its bill.

    The model is told the conversation's requests and plan, if there are any, and the user's `focus`.
    Once the diff has been read, the last events are `ReviewFinished` and `Done`, even if a part fails or the
    task is cancelled. With `keep`, the findings are added to the agent's conversation, so that it can fix them.
    """
    reviewer = _Reviewer(agent, base, focus, emit)
    try:
        await reviewer.review_all()
    except asyncio.CancelledError:
        reviewer.abort("cancelled", "The review was stopped.")
        await _publish(reviewer.result(), agent, emit, keep)
        raise
    review = reviewer.result()
    await _publish(review, agent, emit, keep)
    return review


async def _publish(review: Review, agent: Agent, emit: Emit, keep: bool) -> None:
    text = as_markdown(review)
    emit(ReviewFinished(text, review))
    try:
        if keep and (review.reviewed or review.findings or review.unread_replies):
            await agent.append_exchange(f"Review {describe_base(review.base)}.", text, emit)
    finally:
        if review.stop_reason == "error":
            emit(Failure(f"{pluralize(len(review.unreviewed), 'file')} could not be reviewed."))
        emit(Done(review.stop_reason, text, usage=review.usage))


class _PartFailure(NamedTuple):
    stop_reason: StopReason
    reason: str
    unparsed_reply: str


class _Reviewer:
    """Reviews the parts of a diff one at a time, in a read-only session that is never saved."""

    def __init__(self, agent: Agent, base: str, focus: str, emit: Emit) -> None:
        """Share the user's bill and known secrets, but none of their permissions."""
        settings = replace(agent.settings, model=agent.model_name, budget=0, check="")
        session = Session.open(
            Conversation(agent.root), settings, Policy(), read_only=True, folder=agent.session.folder
        )
        session.workspace.secrets.add(Secret(known.value) for known in agent.workspace.secrets.masker.secrets)
        self._session = replace(session, bill=agent.bill, is_persistent=False)
        self._purpose = Purpose.of(agent.conversation, focus)
        self._emit = emit
        self._review = Review(base)
        self._diff = ReviewDiff([], {}, {})
        self._queue: list[ReviewPart] = []
        self._started: set[str] = set()  # Files of which at least one part was reviewed.
        self._failures: dict[str, str] = {}  # Files of which at least one part was not, with the reason.

    async def review_all(self) -> None:
        session = self._session
        async with AsyncExitStack() as cleanup:
            cleanup.push_async_callback(session.close)
            try:
                self._diff = await read_diff(
                    session.workspace, self._review.base, session.settings.max_file_size
                )
            except GitError as error:  # A script that reads the JSON must still learn that the review failed.
                self._diff = ReviewDiff([], {}, {".": str(error)})
            if self._diff.unreadable:
                self._review.stop_reason = "error"
                self._failures |= self._diff.unreadable
            if not self._diff.files:
                return
            if not session.settings.model:
                self.abort("no_model", _NO_MODEL)
                return
            try:
                connection = await ModelConnection.open(session, session.settings.model)
                cleanup.push_async_callback(connection.close)
                for warning in take_setup_warnings(session, connection.model):
                    self._emit(InfoNotice(warning))
                connection.window.require_fit([])
            except UsageError:
                raise
            except McError as error:
                self.abort("error", str(error))
            else:
                await self._review_parts(connection)

    def abort(self, stop_reason: StopReason, reason: str) -> None:
        """Mark everything that is left as not reviewed."""
        self._review.stop_reason = stop_reason
        not_started = [file.path for file in self._diff.files if file.path not in self._started]
        for path in [*not_started, *(path for part in self._queue for path in paths_in(part))]:
            self._failures.setdefault(path, reason)
        self._queue = []

    def result(self) -> Review:
        paths = [*(file.path for file in self._diff.files), *self._diff.unreadable]
        return replace(
            self._review,
            findings=rank_findings(self._review.findings),
            reviewed=[path for path in paths if path not in self._failures],
            unreviewed=[self._unreviewed_file(path) for path in paths if path in self._failures],
            skipped=[OmittedFile(path, reason) for path, reason in self._diff.skipped.items()],
        )

    async def _find_impact(self) -> protocol.ImpactByFile | None:
        index = AsyncIndex.for_turn(self._session.root, self._emit)
        try:
            impact = await index.ask(protocol.FindImpactByFile(self._review.base))
        except McError as error:
            self._emit(Notice(f"The review continues without callers and tests. {error}"))
            return None
        if "notice" in impact:
            self._emit(Notice(impact["notice"]))
        return impact

    async def _review_parts(self, connection: ModelConnection) -> None:
        window = connection.window
        context = context_lines(window)
        excerpts = await run_in_daemon_thread(
            lambda: [FileExcerpt.whole(file, context) for file in self._diff.files]
        )
        related = RelatedCode(await self._find_impact(), excerpts, self._session.workspace.files)
        limit = diff_limit(window)
        self._queue = split_into_parts(excerpts, limit)
        number = 1
        failures = 0
        while self._queue:
            paths = paths_in(self._queue[0])
            self._emit(PartStarted.for_paths(number, number + len(self._queue) - 1, paths))
            prompt = review_prompt(self._queue[0], self._diff, related, self._purpose, window)
            failure = await self._review_part(connection, prompt, paths)
            # The server may have revealed a smaller window, or a higher token count, than was assumed.
            has_shrunk = diff_limit(window) < limit * _RESPLIT_FRACTION
            should_retry = (
                has_shrunk and failure and failure.stop_reason == "error" and not failure.unparsed_reply
            )
            if not should_retry:
                self._queue.pop(0)
                number += 1
                failures = failures + 1 if failure and failure.reason else 0
                if failure:
                    self._record_failure(paths, failure)
            if failure and failure.stop_reason == "max_cost":
                self.abort("max_cost", failure.reason)
            elif failures == _MAX_CONSECUTIVE_FAILURES:
                self.abort("error", f"The review ended after {failures} parts in a row had failed.")
            elif has_shrunk:
                limit = diff_limit(window)
                self._queue = split_into_parts(chain.from_iterable(self._queue), limit)

    async def _review_part(
        self, connection: ModelConnection, prompt: UserPrompt, paths: list[str]
    ) -> _PartFailure | None:
        """Record the findings in the part that shows `paths`. If the reply cannot be parsed, ask once more."""
        # Clear the conversation in place, to keep the connection and what it has learned about the window.
        self._session.conversation.restore_messages(Conversation(self._session.root))
        replies: list[str] = []
        for request in (prompt, UserPrompt(prompts.REVIEW_AGAIN)):
            turn = Turn(self._session, connection, request, self._forward_event, Inbox())
            try:
                done = await turn.run()
            finally:
                self._review.usage.add(turn.meter.usage)
            if done.stop_reason != "complete" and done.finish_reason != "no_tools":  # The diff is enough.
                return _PartFailure(done.stop_reason, self._explain_stop(done), "".join(replies))
            if (findings := parse_findings(done.answer)) is not None:
                shown_lines = connection.tracker.shown_lines
                self._review.findings += [self._verify(finding, paths, shown_lines) for finding in findings]
                self._started.update(paths)
                return None
            replies.append(done.answer)
        unparsed = "\n\n".join(dict.fromkeys(filter(None, replies)))
        return _PartFailure("error", "The model's reply could not be read as findings.", unparsed)

    def _record_failure(self, paths: list[str], failure: _PartFailure) -> None:
        self._review.stop_reason = failure.stop_reason
        self._failures = dict.fromkeys(paths, failure.reason) | self._failures
        if failure.unparsed_reply:
            self._review.unread_replies.append(failure.unparsed_reply)

    def _unreviewed_file(self, path: str) -> OmittedFile:
        partly = "Only some of the file was reviewed. " if path in self._started else ""
        return OmittedFile(path, self._session.mask(partly + self._failures[path]))

    def _forward_event(self, event: Event) -> None:
        """Show the turn's tool calls and notices, but not its text, which is JSON."""
        if not isinstance(event, events.Text | events.TextDiscarded | events.Retrieved):
            self._emit(event)

    def _explain_stop(self, done: Done) -> str:
        """Explain why a turn ended early. Its own advice, to use `--continue`, does not apply to a review."""
        match done.stop_reason:
            case "max_cost":
                bill = self._session.bill
                return f"Stopped at {format_dollars(bill.total)}, as --max-cost is {format_dollars(bill.limit or 0)}."
            case "max_steps":
                steps = pluralize(self._session.settings.max_steps, "step")
                return f"The model gave no findings in {steps}. `mc config max_steps N` allows more."
            case "stuck":
                return "The model kept repeating a call."
        return done.reason

    def _verify(self, finding: ReviewFinding, paths: list[str], shown_lines: ShownLines) -> ReviewFinding:
        """Verify a finding's locations. Mask it again too, because JSON escapes can hide a secret."""
        root = self._session.root
        mask = self._session.mask
        if finding.start_line and finding.end_line:
            citation = check_location(finding.path, finding.start_line, finding.end_line, shown_lines, root)
            path = citation["path"]
            verified = citation["verified"]
        else:
            path = relative_path(finding.path, root)
            verified = path in paths or path in shown_lines.paths()
        title = mask(finding.title)
        detail = mask(finding.detail)
        citations = check_citations(f"{title}\n{detail}", shown_lines, root)
        return replace(
            finding, title=title, detail=detail, path=mask(path), verified=verified, citations=citations
        )
