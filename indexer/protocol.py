"""The requests that the index service answers, their results, and the updates that it sends meanwhile.

Requests are dataclasses. Results are the JSON that `--json` prints. Every command imports this module,
so it must stay quick to import.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, NotRequired, Self, TypedDict, TypeVar, dataclass_transform

from indexer.common.errors import SkipKind

Result = TypeVar("Result")
Index = TypeVar("Index")
SearchMode = Literal["hybrid", "keyword", "vector"]
Stage = Literal["loading", "files", "download", "vectors"]


@dataclass_transform(frozen_default=True)
class Request(Generic[Result]):
    """The arguments of an operation, as a frozen dataclass. The type parameter is the operation's result."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True)(cls)

    @classmethod
    def answered_by(
        cls, function: Callable[[Index, Self], Result]
    ) -> "tuple[type[Request[Any]], Callable[[Index, Any], object]]":
        """Return a row of the service's table of operations. mypy checks that the function fits."""
        return cls, function


@dataclass(frozen=True)
class Scope:
    """The files that a request covers. The default is all of them."""

    paths: tuple[str, ...] = ()  # Files, folders or globs. A file may match any of them.
    excludes: tuple[str, ...] = ()
    language: str = ""
    folder: str = ""  # What `.` and `..` are relative to, as a path from the root.
    within: tuple[str, ...] = ()  # If given, all other files are treated as absent. These are not globs.


# Search and context


class Pointer(TypedDict):
    """A range of lines, without its text."""

    path: str
    start_line: int
    end_line: int
    symbol: str
    cell: NotRequired[int]
    signature: NotRequired[str]  # Of the definition that it points to, or that a passage starts inside.
    reason: NotRequired[str]  # Why it is in a context.
    source: NotRequired[str]  # Absent for the repository itself. If present, `path` is relative to it.
    file: NotRequired[str]  # The absolute path, if there is a `source`.


class Passage(Pointer):
    """A range of lines, with its text."""

    language: str
    score: float
    text: str
    line: NotRequired[int]  # The line that matches the query best.
    enclosing: NotRequired[list[int]]  # The first and last line of the definitions that it shows in part.
    selected: NotRequired[bool]  # The user selected exactly these lines.
    signals: NotRequired[dict[str, float]]  # Each signal's share of the score.


class SearchResult(TypedDict):
    results: list[Passage]
    complete: bool  # False if a long first build has indexed only the likely files so far.
    pointers: NotRequired[list[Pointer]]  # The next likeliest code, for a model.
    notice: NotRequired[str]  # Says that nothing matched well, or that the result is incomplete.


class Search(Request[SearchResult]):
    """Find the passages that best match a query."""

    query: str
    limit: int = 10
    scope: Scope = Scope()
    mode: SearchMode = "hybrid"
    explain: bool = False
    for_model: bool = False  # Select passages as for a context, and add `pointers`.


@dataclass(frozen=True)
class Pin:
    """A file that must be in the context, or its lines `start` to `end`. A folder adds its outline."""

    path: str
    start: int = 0
    end: int = 0


class PinnedLines(TypedDict):
    """A `Pin` as JSON."""

    path: str
    start: int
    end: int


class MentionedImage(TypedDict):
    name: str
    file: str  # An absolute path.


class Mentions(TypedDict):
    pins: list[PinnedLines]
    images: list[MentionedImage]
    warnings: list[str]  # One for each mention that matched nothing.


class ReadMentions(Request[Mentions]):
    """Resolve the files, folders and definitions that a text names after `@`."""

    text: str
    folder: str = ""  # The user's current folder, as a path from the root.


@dataclass(frozen=True)
class LineRange:
    """Lines of a file, or of a notebook's cell."""

    path: str
    cell: int
    start: int
    end: int


class Outline(TypedDict):
    path: str
    text: str


class CodeContext(TypedDict):
    passages: list[Passage]
    outlines: list[Outline]
    pointers: list[Pointer]
    map: str
    tokens: int
    complete: bool  # As in `SearchResult`.
    notice: NotRequired[str]  # Says that the match is weak, or how many references were left out.


class GetContext(Request[CodeContext]):
    """Collect the code for a question within `budget` tokens. A budget of 0 returns only the pins."""

    question: str
    budget: int
    pins: tuple[Pin, ...] = ()
    already_shown: tuple[LineRange, ...] = ()  # Lines that the model has. Only pins repeat them.
    free_tokens: int | None = None  # What is left of the model's window. This limits pins too.
    terms: str = ""  # Search terms in the code's likely vocabulary, which a model wrote for the question.
    # For a follow-up, the conversation's requests and answers so far. Without `terms`, code is then
    # retrieved only if the question stands on its own.
    earlier_text: str = ""


class HasFirmEvidence(Request[bool]):
    """Tell whether a question has a defined identifier, an indexed path or a message that the code prints."""

    question: str


class SignalRow(TypedDict):
    path: str
    start_line: int
    end_line: int
    signals: dict[str, float]


class SignalReport(TypedDict):
    kind: str
    files: list[SignalRow]
    chunks: list[SignalRow]
    covering: list[SignalRow]  # Test files.


class GetSignals(Request[SignalReport]):
    """Get the unweighted ranking signals of a query's candidate files, chunks and tests."""

    query: str


# Symbols and grep


class SymbolLocation(TypedDict):
    path: str
    line: int
    symbol: str  # Empty outside any definition, and for a whole file.
    cell: NotRequired[int]


class LineMatch(SymbolLocation):
    text: str
    cut: NotRequired[bool]  # `text` is only part of a very long line.
    column: NotRequired[int]  # In bytes and from 1, if the request asks for `columns`.
    before: NotRequired[list[str]]  # The surrounding lines, if the request asks for `context`.
    after: NotRequired[list[str]]
    source: NotRequired[str]  # `source` and `file` are as in `Pointer`.
    file: NotRequired[str]


class DefinitionMatch(LineMatch):
    kind: str
    start_line: int
    end_line: int


class SymbolPage(TypedDict):
    definitions: list[DefinitionMatch]
    uses: list[LineMatch]
    total_definitions: int
    total_uses: int
    total: int
    skipped: NotRequired[list["SkippedFile"]]  # The code files in scope that are not indexed, if any.
    total_skipped: NotRequired[int]  # If nothing was found, how many files of any type are not indexed.
    notice: NotRequired[str]  # Names those, or suggests similar names if nothing was found.


class FindSymbol(Request[SymbolPage]):
    """Find a name's definitions, then every other line that contains it as a whole word."""

    name: str
    scope: Scope = Scope()
    offset: int = 0
    limit: int | None = 50
    columns: bool = False


class DefinitionList(TypedDict):
    definitions: list[Pointer]
    notice: NotRequired[str]  # Says that the name is not under `path`, and suggests similar names.


class FindDefinitions(Request[DefinitionList]):
    """Find the lines of each definition of a name, including its decorators and doc comment."""

    name: str
    path: str = ""  # A file, which need not be indexed, or a folder.


class CompleteName(Request[list[str]]):
    """List the defined names that contain these letters in this order, best match first."""

    partial_name: str
    limit: int = 20


class SkippedFile(TypedDict):
    path: str
    reason: str
    kind: SkipKind


class GrepPage(TypedDict):
    matches: list[LineMatch]
    total: int
    files: int
    skipped: list[SkippedFile]  # The files in scope that are not indexed, and so were not searched.
    notice: NotRequired[str]  # Summarizes `skipped`.


class Grep(Request[GrepPage]):
    """Find every line that matches a regular expression."""

    pattern: str
    scope: Scope = Scope()
    offset: int = 0
    limit: int | None = 50
    fixed: bool = False  # The pattern is plain text.
    ignore_case: bool = False
    whole_word: bool = False
    context: int = 0  # Lines to add before and after each match.
    columns: bool = False


# The reference graph


class ReferenceMatch(LineMatch):
    kind: Literal["call", "import", "inherit", "use"]
    certain: bool  # False if it is unresolved, or resolves only through a base class or an interface.
    depth: int  # 1 for a direct reference, 2 for a reference to the symbol that contains one, and so on.


class ReferencePage(TypedDict):
    definitions: list[DefinitionMatch]
    references: list[ReferenceMatch]
    total: int
    notice: NotRequired[str]


class FindReferences(Request[ReferencePage]):
    """Find the lines that use a definition, or with `callees` the definitions that it calls."""

    name: str  # Such as `total`, `Cart.total` or `shop/cart.py:12`.
    scope: Scope = Scope()  # Which references to list.
    near: str = ""  # A path. It selects the definition if it contains one, and otherwise filters references.
    depth: int = 1
    callees: bool = False
    offset: int = 0
    limit: int | None = 50
    columns: bool = False


class ChangedSymbol(SymbolLocation):
    change: Literal["added", "modified", "removed"]  # A removed symbol has its old line.


class Impact(TypedDict):
    symbols: list[ChangedSymbol]
    callers: list[ReferenceMatch]
    tests: list[SymbolLocation]
    notice: NotRequired[str]


class FindImpact(Request[Impact]):
    """Find the symbols, callers and tests that uncommitted changes affect, or all changes since `base`."""

    base: str = ""


class SymbolImpact(TypedDict):
    symbol: str
    change: Literal["added", "modified", "removed"]
    start_line: int  # A removed symbol has its old lines. In a notebook, lines count across code cells.
    end_line: int
    callers: list[ReferenceMatch]


class FileImpact(TypedDict):
    path: str
    symbols: list[SymbolImpact]
    tests: list[SymbolLocation]


class ImpactByFile(TypedDict):
    files: list[FileImpact]
    notice: NotRequired[str]


class FindImpactByFile(Request[ImpactByFile]):
    """Like `FindImpact`, with callers grouped by symbol and tests grouped by file."""

    base: str = ""


UnfinishedEditKind = Literal["removed", "renamed", "moved", "signature", "repeat"]


class UnfinishedEdit(TypedDict):
    """A change to a definition, and the lines that still need updating because of it."""

    kind: UnfinishedEditKind
    path: str
    symbol: str
    detail: str  # The new name, path or parameters. For "repeat", the existing function that it duplicates.
    lines: list[LineMatch]  # The first few outdated uses. For "repeat", where the existing function starts.
    total: int
    certain: bool  # False if some line was matched to the definition by name only.
    tests: list[SymbolLocation]


class UnfinishedEditsResult(TypedDict):
    findings: list[UnfinishedEdit]
    broken: list[str]  # Files that cannot be checked until their new syntax errors are fixed.


class FindUnfinishedEdits(Request[UnfinishedEditsResult]):
    """Find the code that edits, which are already on disk, have left outdated."""

    before: dict[str, str]  # The earlier text of each edited file. It is empty for a new file.


class RenamedLine(TypedDict):
    path: str
    cell: int
    line: int
    text: str  # All of it, as it is indexed.
    replacements: list[tuple[int, int, str]]  # The start and end in characters, and the new text.


class RenamePlan(TypedDict):
    symbol: str
    lines: list[RenamedLine]
    uncertain: list[LineMatch]  # Lines that keep the old name and may mean the symbol, likeliest first.
    notice: NotRequired[str]


class PlanRename(Request[RenamePlan]):
    """Find the edits that rename a definition and its certain references. Nothing is written."""

    name: str  # As in `FindReferences`.
    new_name: str
    path: str = ""  # Where it is defined.


class FileSignatures(TypedDict):
    path: str
    text: str  # In file order, with each member below the first line of its type.


class LikelyCalls(TypedDict):
    files: list[FileSignatures]  # The likeliest file first.


class FindLikelyCalls(Request[LikelyCalls]):
    """Find the signatures in other files that the code at a cursor is likely to call."""

    path: str  # The file of the editor's buffer. It need not exist.
    before: str  # The buffer's text before and after the cursor.
    after: str
    size: int  # The most bytes to return.


# The index itself


class FileStatus(TypedDict):
    path: str
    indexed: bool
    reason: str | None
    language: str | None
    chunks: int


class GetFileStatus(Request[FileStatus]):
    """Report whether a file is indexed, and if not, why."""

    path: str


class IndexSummary(TypedDict):
    root: str
    files: int
    chunks: int
    pending_vectors: int
    embedding_model: NotRequired[str]  # Absent until there is an index.
    watcher: NotRequired[Literal["events", "polling"]]  # Only a running service reports this and the next.
    vector_problem: NotRequired[str | None]


class ServiceStatus(IndexSummary):
    pid: int | None


class GetStatus(Request[ServiceStatus]):
    """Report the size and state of the index. Unlike `IndexClient.status`, this starts the service."""


class BuildReport(IndexSummary):
    embedded: int


class BuildIndex(Request[BuildReport]):
    """Update the index, verify it, and repair any damage."""

    wait_for_vectors: bool = True
    rebuild: bool = False
    model: str = ""  # An embedding model to switch to.
    wait_for_model: bool = False  # `model` implies this.


class WatchIndex(Request[None]):
    """Send a `FileIndexed` for each file that changes. This request never finishes."""


# What a client receives: any number of updates, then the answer


@dataclass(frozen=True)
class ServiceNotice:
    """A message for the user."""

    message: str
    topic: str = ""  # Shared by notices that repeat the same news with different figures.

    def with_prefix(self, prefix: str) -> "ServiceNotice":
        return ServiceNotice(prefix + self.message, self.topic and prefix + self.topic)


@dataclass(frozen=True)
class BuildProgress:
    """How far the current stage of indexing has come."""

    stage: Stage
    done: int
    total: int  # 0 if unknown.
    seconds_left: int | None = None


@dataclass(frozen=True)
class FileIndexed:
    """A file's new content is in the index."""

    path: str


@dataclass(frozen=True)
class Answer(Generic[Result]):
    """The last reply to a request."""

    result: Result


Update = ServiceNotice | BuildProgress | FileIndexed
Listener = Callable[[Update], object]
