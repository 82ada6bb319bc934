"""A whole review: read the change, review it part by part, and merge the findings."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

from agent.agent import Agent
from agent.context.window import Window
from agent.conversation.locking import lock_conversation
from agent.conversation.messages import ModelMessage, RequestPart, TextPart, UserMessage
from agent.events import Done, Emit, Failure, Notice, StopReason
from agent.index import AsyncIndex
from agent.review.change import Change, read_change
from agent.review.findings import OmittedFile, Review, ranked
from agent.review.parts import Excerpt, Part, divide, paths_in
from agent.review.report import PartStarted, ReviewFinished, as_markdown, subject_of
from agent.review.request import context_lines, diff_limit, review_prompt
from agent.review.reviewer import Outcome, Reviewer
from agent.review.surroundings import Surroundings
from agent.tasks import run_in_daemon_thread
from indexer import api
from indexer.common.errors import McError, UsageError
from indexer.common.text import pluralize

_MOST_FAILURES = 3  # In a row. After that the cause is not in the parts.
_SHRUNK = 0.85  # Of a part's limit. Below this, what is left is divided anew.
_NO_MODEL = (
    "No model is named. Run `mc config model PROVIDER:NAME`, or give --model. "
    "`mc impact` shows what a change touches without one."
)
_IN_USE = "Another mc is in a turn of this conversation. The findings join it when that has ended."


async def review_change(agent: Agent, base: str, emit: Emit, keep: bool = False) -> Review:
    """Review the uncommitted change, or the work since `base`, with the agent's model and on its bill.

    Once the change has been read, the last events are `Reviewed` and `Done`, also when a part fails or the task
    is cancelled. With `keep`, the findings join the agent's conversation, so that a turn can act on them.
    """
    async with aclosing(Reviewer(agent, emit)) as reviewer:
        run = _Run(agent, reviewer, base, emit)
        try:
            await run.review_all()
        except asyncio.CancelledError:
            run.stop("cancelled", "The review was stopped.")
            await _conclude(run.result(), agent, emit, keep)
            raise
    review = run.result()
    await _conclude(review, agent, emit, keep)
    return review


class _Run:
    def __init__(self, agent: Agent, reviewer: Reviewer, base: str, emit: Emit) -> None:
        self._agent = agent
        self._reviewer = reviewer
        self._emit = emit
        self._review = Review(base, usage=reviewer.usage)
        self._change = Change([], {})
        self._waiting: list[Part] = []
        self._begun: set[str] = set()  # The files of which some stretch has been reviewed.
        self._failures: dict[str, str] = {}  # Why a file, or a stretch of it, has not.

    async def review_all(self) -> None:
        size = self._agent.session.settings.max_file_size
        self._change = await read_change(self._reviewer.workspace, self._review.base, size)
        if not self._change.files:
            return
        if not self._agent.model_name:
            self.stop("no_model", _NO_MODEL)
            return
        try:
            window = (await self._reviewer.connect()).window
            window.require_room_for([])
        except UsageError:
            raise
        except McError as error:
            self.stop("error", str(error))
            return
        context = context_lines(window)
        diff = await run_in_daemon_thread(lambda: [Excerpt.of(file, context) for file in self._change.files])
        surroundings = Surroundings(await self._impact(), diff, self._reviewer.workspace.files)
        await self._review_parts(diff, surroundings, window)

    def stop(self, stop_reason: StopReason, why: str) -> None:
        """Give up on all that is left."""
        self._review.stop_reason = stop_reason
        untouched = [file.path for file in self._change.files if file.path not in self._begun]
        for path in [*untouched, *(path for part in self._waiting for path in paths_in(part))]:
            self._failures.setdefault(path, why)
        self._waiting = []

    def result(self) -> Review:
        mask = self._reviewer.workspace.secrets.mask
        paths = [file.path for file in self._change.files]
        return replace(
            self._review,
            findings=ranked(self._review.findings),
            reviewed=[path for path in paths if path not in self._failures],
            unreviewed=[
                OmittedFile(path, mask(self._why_unreviewed(path)))
                for path in paths
                if path in self._failures
            ],
            skipped=[OmittedFile(path, reason) for path, reason in self._change.skipped.items()],
        )

    async def _impact(self) -> api.ImpactByFile | None:
        index = AsyncIndex.for_turn(self._reviewer.workspace.root, self._emit)
        try:
            impact = await index.ask(api.FindImpactByFile(self._review.base))
        except McError as error:
            self._emit(Notice(f"The review goes on without callers and tests. {error}"))
            return None
        if "notice" in impact:
            self._emit(Notice(impact["notice"]))
        return impact

    async def _review_parts(self, diff: list[Excerpt], surroundings: Surroundings, window: Window) -> None:
        limit = diff_limit(window)
        self._waiting = divide(diff, limit)
        number = 1
        failures = 0
        while self._waiting:
            part = self._waiting[0]
            self._emit(PartStarted.of(number, number + len(self._waiting) - 1, paths_in(part)))
            prompt = review_prompt(part, self._change, surroundings, window)
            outcome = await self._reviewer.review(prompt, paths_in(part))
            # A server may show only now that its window is smaller, or its count of tokens higher.
            has_shrunk = diff_limit(window) < limit * _SHRUNK
            if not (has_shrunk and outcome.stop_reason == "error" and not outcome.unread_reply):
                self._note(self._waiting.pop(0), outcome)
                number += 1
                failures = failures + 1 if outcome.failure else 0
            if outcome.stop_reason == "max_cost":
                self.stop("max_cost", outcome.failure)
            elif failures == _MOST_FAILURES:
                self.stop("error", f"The review ended after {failures} parts in a row had failed.")
            elif has_shrunk:
                limit = diff_limit(window)
                self._waiting = divide((excerpt for part in self._waiting for excerpt in part), limit)

    def _note(self, part: Part, outcome: Outcome) -> None:
        self._review.findings += outcome.findings
        if outcome.unread_reply:
            self._review.unread_replies.append(outcome.unread_reply)
        if outcome.stop_reason == "complete":
            self._begun.update(paths_in(part))
            return
        self._review.stop_reason = outcome.stop_reason
        for path in paths_in(part):
            self._failures.setdefault(path, outcome.failure)

    def _why_unreviewed(self, path: str) -> str:
        partly = "Only some of the file was reviewed. " if path in self._begun else ""
        return partly + self._failures[path]


async def _conclude(review: Review, agent: Agent, emit: Emit, keep: bool) -> None:
    text = as_markdown(review)
    emit(ReviewFinished(text, review))
    try:
        if keep and (review.reviewed or review.findings or review.unread_replies):
            await _keep(agent, review, emit)
    finally:
        if review.stop_reason == "error":
            emit(Failure(f"{pluralize(len(review.unreviewed), 'file')} could not be reviewed."))
        emit(Done(review.stop_reason, text, usage=review.usage))


async def _keep(agent: Agent, review: Review, emit: Emit) -> None:
    """Add the review as one request and its answer. The diff stays out, as it may not fit."""
    async with lock_conversation(agent.session.conversation, lambda: emit(Notice(_IN_USE))) as conversation:
        conversation.messages += [
            UserMessage([RequestPart(f"Review {subject_of(review.base)}.")]),
            ModelMessage([TextPart(as_markdown(review))], agent.model_name),
        ]
        replace(agent.session, conversation=conversation).save()
