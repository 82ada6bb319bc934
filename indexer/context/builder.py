"""Build a request's context: its pins first, then what its kind of task needs. The budget is only a ceiling."""

from collections.abc import Iterable, Sequence
from math import ceil

from indexer.common.passages import CHARACTERS_PER_TOKEN, empty_context, render_context
from indexer.common.routine_requests import is_routine_request
from indexer.common.settings import Settings
from indexer.context.calls import callee_pointers, follow_calls
from indexer.context.nearest_tests import nearest_tests
from indexer.context.overview import is_overview_request, readme_snippets, repository_map
from indexer.context.packing import Packer, Snippet
from indexer.context.pins import pack_pins
from indexer.context.selection import RelevantCode, is_only_imports
from indexer.context.usages import pack_usages
from indexer.protocol import CodeContext, GetContext, Pointer
from indexer.search.intent import is_explanation_request
from indexer.search.notices import incomplete_index_notice, vocabulary_mismatch_notice
from indexer.search.related_tests import predict_edit
from indexer.search.retriever import Retriever, parse_masked_query
from indexer.search.usages import find_requested_usages
from indexer.storage.snapshot import IndexSnapshot

_MAX_CLEAR_ANSWER_CHARS = 8800  # For a question whose answer is clearly in one file.
_MAX_CALL_PATH_CHARS = 12_000
_MAX_TASK_CODE_CHARS = 10_000  # For a change that one line describes.
_CODE_BEFORE_TESTS_CHARS = 12_000  # The code to change gets this much before any is reserved for its tests.
_MAX_MAP_CHARS = 8000
_NOTICE_RESERVE_CHARS = 300

_MAX_ENTRY_POINTS = 3
_SNIPPETS_WITH_CALLEE_POINTERS = 2
_MAX_CALLEE_POINTERS = 6
_MAX_RUNNER_UP_POINTERS = 3


def build_context(index: IndexSnapshot, request: GetContext) -> CodeContext:
    query = parse_masked_query(index, f"{request.question} {request.terms}")
    tokens = request.budget or Settings.budget
    if request.free_tokens is not None:
        tokens = min(tokens, request.free_tokens)
    packer = Packer(tokens * CHARACTERS_PER_TOKEN, request.already_shown)
    builder = _ContextBuilder(Retriever(index, query), packer)
    context = builder.context

    if index.pending_files:
        builder.add_notice(incomplete_index_notice(index))
    context["outlines"] = pack_pins(index, query, request.pins, packer)
    if request.budget and not is_routine_request(query.text):
        builder.add_retrieved_code(has_pins=bool(request.pins))

    context["complete"] = not index.pending_files
    context["passages"] = packer.passages()
    context["tokens"] = ceil(len(render_context(context)) / CHARACTERS_PER_TOKEN)
    return context


class _ContextBuilder:
    def __init__(self, retriever: Retriever, packer: Packer) -> None:
        self.context = empty_context()
        self._retriever = retriever
        self._query = retriever.query
        self._packer = packer

    def add_retrieved_code(self, has_pins: bool) -> None:
        """Choose a strategy by the kind of request, and pack what it finds."""
        retriever = self._retriever
        query = self._query
        if is_overview_request(retriever.index, query):
            if not has_pins:  # With a pin, "explain this" refers to the pin.
                self._add_overview()
            return

        if usages := find_requested_usages(retriever):
            self.add_notice(pack_usages(retriever, usages, self._packer, reserve=_NOTICE_RESERVE_CHARS))
            if query.is_short and (usages.is_rename or query.kind != "report"):
                return
        elif not has_pins:
            self.add_notice(vocabulary_mismatch_notice(retriever))

        code = RelevantCode(retriever)
        if not code.snippets:
            return
        if query.is_short and is_explanation_request(query.text):
            self._add_explanation(code)
        elif query.kind == "report":
            self._add_code_to_change(code)
        else:
            reserve = self._reserve_all_but(_MAX_CLEAR_ANSWER_CHARS) if code.has_clear_answer else 0
            self._pack(code.snippets, reserve, force_first=True)
        self._pack(code.named_functions)  # Only the whole budget limits what was asked for by name.
        self._add_pointers(code.runner_up_pointers(self._packer), _MAX_RUNNER_UP_POINTERS)

    def add_notice(self, notice: str) -> None:
        """Set the notice, unless there is one already or it does not fit."""
        if notice and "notice" not in self.context and len(notice) < self._packer.remaining:
            self._packer.charge(notice)
            self.context["notice"] = notice

    def _add_overview(self) -> None:
        max_chars = min(self._packer.remaining // 2, _MAX_MAP_CHARS)
        self.context["map"] = repository_map(self._retriever.index, max_chars)
        self._packer.charge(render_context({**empty_context(), "map": self.context["map"]}))
        self._pack(readme_snippets(self._retriever), force_first=True)

    def _add_explanation(self, code: RelevantCode) -> None:
        """Pack the entry points, the functions that calls connect to them, and then the other snippets."""
        max_chars = _MAX_CLEAR_ANSWER_CHARS if code.has_clear_answer else _MAX_CALL_PATH_CHARS
        reserve = self._reserve_all_but(max_chars)
        reserve_for_others = self._reserve_all_but(_MAX_CLEAR_ANSWER_CHARS)
        entry_points = code.entry_points(_MAX_ENTRY_POINTS)
        others = [snippet for snippet in code.snippets if snippet not in entry_points]
        self._pack(entry_points, reserve, force_first=True)
        for function in follow_calls(self._retriever, entry_points, others):
            self._packer.add_if_new(function, reserve)
        self._pack(others, reserve_for_others)

    def _add_code_to_change(self, code: RelevantCode) -> None:
        """Pack the code to change, its nearest tests, and the signatures of what it calls."""
        tests = nearest_tests(self._retriever, predict_edit(code.files, code.chunks))
        reserve = min(sum(map(self._packer.cost, tests)), self._reserve_all_but(_CODE_BEFORE_TESTS_CHARS))
        if self._query.is_task:
            reserve = max(reserve, self._reserve_all_but(_MAX_TASK_CODE_CHARS))
        self._pack(code.snippets, reserve, force_first=True)
        self._pack(tests)
        callers = code.snippets[:_SNIPPETS_WITH_CALLEE_POINTERS]
        self._add_pointers(callee_pointers(self._retriever, self._packer, callers), _MAX_CALLEE_POINTERS)

    def _reserve_all_but(self, chars: int) -> int:
        return max(self._packer.remaining - chars, 0)

    def _pack(self, snippets: Sequence[Snippet], reserve: int = 0, force_first: bool = False) -> None:
        """Add each snippet that fits. With `force_first`, the first ignores the reserve and may be truncated."""
        for position, snippet in enumerate(snippets):
            if is_only_imports(snippet) and not self._packer.has_document(snippet.document):
                continue
            if position > 0 or not force_first:
                self._packer.add_if_new(snippet, reserve)
            elif not self._packer.add_if_new(snippet):
                self._packer.add_truncated(snippet, self._query)

    def _add_pointers(self, pointers: Iterable[Pointer], limit: int) -> None:
        """Add up to `limit` pointers, and only the first of several overloads."""
        added = self.context["pointers"]
        max_length = len(added) + limit
        for pointer in pointers:
            cost = _rendered_size([*added, pointer]) - _rendered_size(added)
            if len(added) == max_length or cost > self._packer.remaining:
                return
            if not any(_is_same_symbol(pointer, other) for other in added):
                self._packer.remaining -= cost
                added.append(pointer)


def _rendered_size(pointers: list[Pointer]) -> int:
    return len(render_context({**empty_context(), "pointers": pointers})) + 1 if pointers else 0


def _is_same_symbol(one: Pointer, other: Pointer) -> bool:
    return one["path"] == other["path"] and one["symbol"] == other["symbol"]
