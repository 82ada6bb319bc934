"""The code that is likely enough to be needed that it is worth its tokens."""

from collections.abc import Iterator

from indexer.common.file_types import detect_role
from indexer.common.passages import Pointer
from indexer.context.packing import Candidate, Packer
from indexer.parsing.cards import IMPORT_LINE
from indexer.search.document import Excerpt
from indexer.search.error_messages import find_origin
from indexer.search.query import Query
from indexer.search.ranking import LIKELY_FILES, Ranked, chances, rank_chunks, rank_files
from indexer.search.retriever import Evidence
from indexer.store.catalog import ChunkRow

_SHARP = 0.5  # The chance of the first file at which a question has one clear answer.
_OVERHEAD = 150  # Characters that a passage is charged beyond its text, for its heading and marks.
# The least chance, for each 1,000 characters, at which code goes in. A change needs all of its places.
_LEAST_WORTH = {"symbol": 0.04, "question": 0.015, "report": 0.005}
_LEAST_WORTH_IF_BRIEF = 0.0125  # Whoever reports in a sentence or two has a small change in mind.
_LEAST_WORTH_IF_TYPED = 0.0175
_LEAST_POINTED = 0.01  # The least chance of a definition that is named, though it is not shown.
_SHORT_FUNCTION = 3000  # Characters. The likeliest passage is never a mere part of one so short.
_LONGEST_START = 8000  # Of a function that an explanation opens with, and that still comes whole.
_MOST_NAMED = 4

_NAMED = "named in the request"
# What a signal says of a passage. The first that applies is its reason.
_REASONS = {
    "line": "the request points here",
    "defines": _NAMED,
    "named": _NAMED,
    "quoted": "has text that the request quotes",
    "text": "matches the request",
}


class LikelyCode:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        ranked = rank_files(evidence)[:LIKELY_FILES]
        self.files = dict(zip((file.item for file in ranked), chances(ranked), strict=True))
        for file in list(self.files)[1:]:
            if detect_role(evidence.path(file)) == "test" and evidence.role_value(file) < 1:
                del self.files[file]  # A change gets its nearest test apart, and a question needs none.
        self.chunks = rank_chunks(evidence, list(self.files))
        self._candidates = sorted(self._ranked_candidates(), key=lambda item: -item.excerpt.score)
        self.named = self._named()
        certain = [*self._origin(), *self.named]
        self.is_sharp = bool(certain) or max(self.files.values(), default=0) >= _SHARP
        self.worthwhile = certain + self._by_worth(needs_first=not certain)

    def starts(self, most: int) -> list[Candidate]:
        """Where an explanation begins. Only source shows how a thing works, though its tests and docs say so."""
        in_source = [item for item in self.worthwhile if _is_source_code(item)]
        in_source = in_source or [item for item in self._candidates if _is_source_code(item)][:1]
        return [self._completed(item, _LONGEST_START) for item in (in_source or self.worthwhile)[:most]]

    def pointers(self, packer: Packer) -> Iterator[Pointer]:
        """The likeliest definitions of which the model has nothing."""
        for page, excerpt in self._candidates:
            named = [item for item in page.overlapping(excerpt) if item.qualified == excerpt.symbol]
            if excerpt.score < _LEAST_POINTED:
                return
            is_new = bool(named) and not packer.holds(
                Candidate(page, Excerpt(named[0].start, named[0].start))
            )
            if is_new and named[0].kind != "heading":
                yield page.pointer(named[0], "may be relevant")

    def _ranked_candidates(self) -> Iterator[Candidate]:
        for file, chunks in self.chunks.items():
            matching = [chunk for chunk in chunks if chunk.shares] or chunks[:1]
            for chunk, chance in zip(matching, chances(matching), strict=True):
                reason = _reason(self._evidence, chunk)
                yield Candidate.of(self._evidence, chunk.item, self.files[file] * chance, reason)

    def _by_worth(self, needs_first: bool) -> list[Candidate]:
        """The likeliest, then the others by their chance for each character. Imports follow their file's code."""
        query = self._evidence.query
        first = [item for item in self._candidates if not is_only_imports(item)][:1] if needs_first else []
        least = _least_worth(query)
        others = [item for item in self._candidates if _worth(item) >= least]
        others.sort(key=_worth, reverse=True)
        place = {item: float(position) for position, item in enumerate(others)}
        for imports in filter(is_only_imports, others):
            code = (item for item in others if item.page == imports.page and not is_only_imports(item))
            place[imports] = max(place[imports], place[next(code, imports)] + 0.5)
        others.sort(key=place.__getitem__)
        if query.is_brief:  # A long report's room is better spent on more places.
            others = [self._completed(item) for item in others]
        return [*map(self._completed, first), *others]

    def _completed(self, candidate: Candidate, longest: int = _SHORT_FUNCTION) -> Candidate:
        """With the rest of any function that the request names, or that is short enough."""
        page, excerpt = candidate
        cut = page.overlapping(excerpt)
        short = {item.name for item in cut if len(page.text(item.start, item.end)) <= longest}
        return Candidate(page, page.widened(excerpt, short | self._evidence.query.asked_names))

    def _origin(self) -> Iterator[Candidate]:
        origin = find_origin(self._evidence)
        if origin and self._evidence.role_value(origin.chunk.file) >= 1:  # A test only expects the message.
            yield self._completed(Candidate.of(self._evidence, origin.chunk, 1.0, "writes that message"))

    def _named(self) -> list[Candidate]:
        """For each identifier of a brief request, its function, whole, in the likeliest file that has one."""
        query = self._evidence.query
        names = query.asked_names if query.kind == "symbol" else query.asked_names & query.identifiers
        rows = [row for row in self._evidence.definitions if row.definition.name in names]
        rows = [row for row in rows if row.definition.kind == "function" and row.file in self.files]
        rows.sort(
            key=lambda row: (
                not set(row.definition.qualified.split(".")) <= query.names,
                -self.files[row.file],
            )
        )
        named: dict[str, Candidate] = {}
        for row in rows:
            page = self._evidence.page(row.file, row.cell)
            whole = page.whole(row.definition, 1.0, _NAMED)
            named.setdefault(row.definition.name, Candidate(page, whole))
        return list(named.values())[:_MOST_NAMED]


def is_only_imports(candidate: Candidate) -> bool:
    """Whether the lines hold imports and no definition. A script's statements are more than that."""
    page, excerpt = candidate
    if any(item.kind != "module" for item in page.overlapping(excerpt)):
        return False
    text = page.text(excerpt.start, excerpt.end)
    imports = len(IMPORT_LINE.findall(text))
    if page.definitions:
        return imports > 0 and page.language != "markdown"
    return 2 * imports > len([line for line in text.split("\n") if line.strip()])


def _is_source_code(candidate: Candidate) -> bool:
    return detect_role(candidate.page.path) == "source" and not is_only_imports(candidate)


def _least_worth(query: Query) -> float:
    if query.kind == "report" and query.is_task:
        return _LEAST_WORTH_IF_TYPED
    if query.kind == "report" and query.is_brief:
        return _LEAST_WORTH_IF_BRIEF
    return _LEAST_WORTH[query.kind]


def _worth(candidate: Candidate) -> float:
    return 1000 * candidate.excerpt.score / (candidate.size + _OVERHEAD)


def _reason(evidence: Evidence, chunk: Ranked[ChunkRow]) -> str:
    """A plain word of the request that happens to be a definition's name does not name it."""
    query = evidence.query
    is_named = query.kind == "symbol" or not query.identifiers.isdisjoint(chunk.item.symbol.split("."))
    for signal, reason in _REASONS.items():
        if signal in chunk.shares and (is_named or reason != _NAMED):
            return reason
    return "near in meaning"
