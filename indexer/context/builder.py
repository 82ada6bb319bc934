"""The context for one request: its pins, then what its kind of task needs. The budget is only a ceiling."""

from collections.abc import Iterable, Sequence
from math import ceil

from indexer.api import GetContext
from indexer.common.passages import CHARACTERS_PER_TOKEN, Context, Pointer, empty_context, render_context
from indexer.common.routine_requests import is_routine_request
from indexer.common.settings import Settings
from indexer.context.calls import call_path, relied_on
from indexer.context.nearest_tests import nearest_tests
from indexer.context.overview import introduction, is_broad, repository_map
from indexer.context.packing import Candidate, Packer
from indexer.context.pins import pack_pins
from indexer.context.selection import LikelyCode, is_only_imports
from indexer.context.usages import pack_uses
from indexer.index import Index
from indexer.search.intent import asks_how
from indexer.search.notices import foreign_words_notice, unread_notice
from indexer.search.query import Query
from indexer.search.related_tests import Change
from indexer.search.retriever import Evidence
from indexer.search.usages import asked_uses

# In characters.
_SHARP_QUESTION = 8800  # The most for a question whose answer is clearly in one file.
_PATH_OF_CALLS = 12_000
_TYPED_TASK = 10_000  # The most code for a change that one line describes.
_FIRST_CLAIM = 12_000  # The code to change has so much of a budget before its test gets any.
_LARGEST_MAP = 8000
_NOTICES = 300

_STARTS = 3  # Of a path of calls.
_CHANGED_PLACES = 2  # Whose callees' signatures are given.
_MOST_SIGNATURES = 6
_MOST_POINTERS = 3


def build_context(index: Index, request: GetContext) -> Context:
    query = Query.parse(index.job.masker.mask(request.question))
    tokens = request.budget or Settings.budget
    if request.room is not None:
        tokens = min(tokens, request.room)
    builder = _Builder(Evidence(index, query), Packer(tokens * CHARACTERS_PER_TOKEN, request.held))
    builder.context["complete"] = not index.unread
    if index.unread:
        builder.add_notice(unread_notice(index))
    builder.context["outlines"] = pack_pins(index, query, request.pins, builder.packer)
    if request.budget and not is_routine_request(query.text):
        builder.retrieve(has_pins=bool(request.pins))
    return builder.finish()


class _Builder:
    def __init__(self, evidence: Evidence, packer: Packer) -> None:
        self.context = empty_context()
        self.packer = packer
        self._evidence = evidence

    def retrieve(self, has_pins: bool) -> None:
        query = self._evidence.query
        if is_broad(self._evidence.index, query):
            if not has_pins:  # With a pin, "explain this" is about that.
                self._add_overview()
            return
        uses = asked_uses(self._evidence)
        if uses:
            self.add_notice(pack_uses(self._evidence, uses, self.packer, keep_free=_NOTICES))
            if query.is_brief and (uses.is_renamed or query.kind != "report"):
                return
        elif not has_pins:
            self.add_notice(foreign_words_notice(self._evidence))
        likely = LikelyCode(self._evidence)
        if not likely.worthwhile:
            return
        if query.is_brief and asks_how(query.text):
            self._add_explanation(likely)
        elif query.kind == "report":
            self._add_change(likely)
        else:
            self._pack(likely.worthwhile, keep_free=self._beyond(_SHARP_QUESTION) if likely.is_sharp else 0)
        self._pack(likely.named, has_first=False)  # Only the budget keeps out what was asked for by name.
        self._add_pointers(likely.pointers(self.packer), _MOST_POINTERS)

    def finish(self) -> Context:
        self.context["passages"] = self.packer.passages()
        self.context["tokens"] = ceil(len(render_context(self.context)) / CHARACTERS_PER_TOKEN)
        return self.context

    def _add_overview(self) -> None:
        overview = repository_map(self._evidence.index, min(self.packer.room // 2, _LARGEST_MAP))
        self.packer.room -= len(render_context({**empty_context(), "map": overview})) + 1
        self.context["map"] = overview
        self._pack(introduction(self._evidence))

    def _add_explanation(self, likely: LikelyCode) -> None:
        """The likeliest places, the path of calls through them, and then the other places."""
        keep_free = self._beyond(_SHARP_QUESTION if likely.is_sharp else _PATH_OF_CALLS)
        others_keep_free = self._beyond(_SHARP_QUESTION)
        starts = likely.starts(_STARTS)
        others = [candidate for candidate in likely.worthwhile if candidate not in starts]
        self._pack(starts, keep_free)
        for step in call_path(self._evidence, starts, others):
            self.packer.offer(step, keep_free)
        self._pack(others, others_keep_free, has_first=False)

    def _add_change(self, likely: LikelyCode) -> None:
        """The code to change, its nearest test, and the signatures that the code relies on."""
        tests = nearest_tests(self._evidence, Change.of(likely.files, likely.chunks))
        for_tests = sum(self.packer.cost(*test) for test in tests)
        keep_free = min(for_tests, self._beyond(_FIRST_CLAIM))
        if self._evidence.query.is_task:
            keep_free = max(keep_free, self._beyond(_TYPED_TASK))
        self._pack(likely.worthwhile, keep_free)
        self._pack(tests, has_first=False)
        changed = likely.worthwhile[:_CHANGED_PLACES]
        self._add_pointers(relied_on(self._evidence, self.packer, changed), _MOST_SIGNATURES)

    def _beyond(self, characters: int) -> int:
        """The room that stays free if only so many more characters are spent."""
        return max(self.packer.room - characters, 0)

    def _pack(self, candidates: Sequence[Candidate], keep_free: int = 0, has_first: bool = True) -> None:
        """Each candidate that fits. The context's first goes in at any cost, cut down if it must be."""
        for position, candidate in enumerate(candidates):
            if is_only_imports(candidate) and not self.packer.shows(candidate.page):
                continue
            if position > 0 or not has_first:
                self.packer.offer(candidate, keep_free)
            elif not self.packer.offer(candidate):
                self.packer.add_part(candidate, self._evidence.query)

    def _add_pointers(self, pointers: Iterable[Pointer], most: int) -> None:
        """Of overloads, only the first."""
        listed = self.context["pointers"]
        full = len(listed) + most
        for pointer in pointers:
            cost = _size_of_pointers([*listed, pointer]) - _size_of_pointers(listed)
            if len(listed) == full or cost > self.packer.room:
                return
            if not any(_same_symbol(pointer, other) for other in listed):
                self.packer.room -= cost
                listed.append(pointer)

    def add_notice(self, notice: str) -> None:
        if notice and "notice" not in self.context and len(notice) < self.packer.room:
            self.packer.room -= len(notice) + 1
            self.context["notice"] = notice


def _size_of_pointers(pointers: list[Pointer]) -> int:
    return len(render_context({**empty_context(), "pointers": pointers})) + 1 if pointers else 0


def _same_symbol(one: Pointer, other: Pointer) -> bool:
    return one["path"] == other["path"] and one["symbol"] == other["symbol"]
