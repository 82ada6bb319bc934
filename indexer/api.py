"""The one door to the index: a typed request and result for each operation.

Every command imports this, so it must stay light. Results are the JSON that `--json` prints.
"""

from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, NotRequired, Protocol, Self, TypedDict, TypeVar, cast

from indexer.common.errors import McError, TransientError
from indexer.common.folders import app_folder, indexes_folder
from indexer.common.passages import Context, Passage, Pointer
from indexer.transport import wire
from indexer.transport.exchange import exchange, send_and_leave
from indexer.transport.ownership import is_held_elsewhere, own_folder, was_used_elsewhere
from indexer.transport.process import is_running, stop_service

Result = TypeVar("Result")
Subject = TypeVar("Subject")
Mode = Literal["hybrid", "keyword", "vector"]
Stage = Literal["loading", "files", "download", "vectors"]


class Request(Generic[Result]):
    """An operation's arguments. Its base names the type of its result."""

    @classmethod
    def answered_by(
        cls, function: Callable[[Subject, Self], Result]
    ) -> "tuple[type[Request[Any]], Callable[[Subject, Any], object]]":
        """A row of the service's table of operations. Here mypy checks that the function fits."""
        return cls, function


# Operations


@dataclass(frozen=True)
class Scope:
    """The files that a request is about: all of them, unless it is narrowed."""

    paths: tuple[str, ...] = ()  # Files, folders or globs. A file may match any of them.
    excludes: tuple[str, ...] = ()
    language: str = ""
    folder: str = ""  # Where `.` and `..` start, as a path from the root.
    within: tuple[str, ...] = ()  # If given, only these files and folders exist. They are no patterns.


class SearchResult(TypedDict):
    results: list[Passage]
    complete: bool  # False if a long first build has read only the likely files so far.
    notice: NotRequired[str]  # Says that nothing matched well, or that the answer is not complete.


@dataclass(frozen=True)
class Search(Request[SearchResult]):
    """The passages that best match a query."""

    query: str
    limit: int = 10
    scope: Scope = Scope()
    mode: Mode = "hybrid"
    explain: bool = False
    for_model: bool = False  # A function that the query names comes whole, and other hits say what they cut.


@dataclass(frozen=True)
class Pin:
    """A file that must be in the context, or the lines `start` to `end` of it. A folder gives its outline."""

    path: str
    start: int = 0
    end: int = 0


class PinnedLines(TypedDict):
    """The fields of a `Pin`."""

    path: str
    start: int
    end: int


class NamedImage(TypedDict):
    name: str
    file: str  # An absolute path.


class Mentions(TypedDict):
    pins: list[PinnedLines]
    images: list[NamedImage]
    warnings: list[str]  # For each name that was meant to pin something, and does not.


@dataclass(frozen=True)
class ReadMentions(Request[Mentions]):
    """The files, folders and definitions that a request names after `@`."""

    text: str
    folder: str = ""  # Where the user stands, as a path from the root.


@dataclass(frozen=True)
class LineRange:
    path: str
    cell: int
    start: int
    end: int


@dataclass(frozen=True)
class GetContext(Request[Context]):
    """The code for a question, within `budget` tokens. A budget of 0 gives the pins alone."""

    question: str
    budget: int
    pins: tuple[Pin, ...] = ()
    held: tuple[LineRange, ...] = ()  # What the model has already. Only pins repeat it.
    room: int | None = None  # The tokens that the model's window has free, which limit pins too.


class Match(TypedDict):
    path: str
    line: int
    symbol: str
    text: str
    cell: NotRequired[int]
    cut: NotRequired[bool]  # `text` is only part of a very long line.
    column: NotRequired[int]  # In bytes and from 1, if the request asks for `columns`.
    before: NotRequired[list[str]]  # The lines around it, if the request asks for `context`.
    after: NotRequired[list[str]]
    source: NotRequired[str]  # These two are as in a `Pointer`.
    file: NotRequired[str]


class DefinitionMatch(Match):
    kind: str
    start_line: int
    end_line: int


class SymbolPage(TypedDict):
    definitions: list[DefinitionMatch]
    uses: list[Match]
    total_definitions: int
    total_uses: int
    total: int
    notice: NotRequired[str]  # Offers the nearest names, where nothing was found.


@dataclass(frozen=True)
class FindSymbol(Request[SymbolPage]):
    """A name's definitions, then every other line that holds it as a whole word."""

    name: str
    scope: Scope = Scope()
    offset: int = 0
    limit: int | None = 50
    columns: bool = False


class Definitions(TypedDict):
    definitions: list[Pointer]
    notice: NotRequired[str]  # Says that the name is not where it was looked for, and offers the nearest.


@dataclass(frozen=True)
class FindDefinitions(Request[Definitions]):
    """The lines of each definition of a name, with its decorators and doc comment."""

    name: str
    path: str = ""  # A file, which need not be indexed, or a folder.


@dataclass(frozen=True)
class CompleteName(Request[list[str]]):
    """The defined names that have these letters in this order, the likeliest first."""

    typed: str
    limit: int = 20


class SkippedFile(TypedDict):
    path: str
    reason: str


class GrepPage(TypedDict):
    matches: list[Match]
    total: int
    files: int
    skipped: list[SkippedFile]  # The files in scope that are not indexed, and so were not searched.
    notice: NotRequired[str]  # Sums up `skipped`.


@dataclass(frozen=True)
class Grep(Request[GrepPage]):
    """Every line that matches a regular expression."""

    pattern: str
    scope: Scope = Scope()
    offset: int = 0
    limit: int | None = 50
    fixed: bool = False  # The pattern is plain text.
    ignore_case: bool = False
    whole_word: bool = False
    context: int = 0  # Lines to add before and after each match.
    columns: bool = False


class Reference(Match):
    kind: Literal["call", "import", "inherit", "use"]
    certain: bool  # False if it could not be resolved, or leads here only by way of a base or an interface.
    depth: int  # 1 for a direct reference, 2 for one to the symbol that holds a direct one, and so on.


class ReferencePage(TypedDict):
    definitions: list[DefinitionMatch]
    references: list[Reference]
    total: int
    notice: NotRequired[str]


@dataclass(frozen=True)
class FindReferences(Request[ReferencePage]):
    """The lines that use a definition, or with `callees` the definitions that it calls."""

    name: str  # Such as `total`, `Cart.total` or `shop/cart.py:12`.
    scope: Scope = Scope()  # Which references to list.
    near: str = ""  # A path. It chooses among definitions if it has one, and else narrows the references.
    depth: int = 1
    callees: bool = False
    offset: int = 0
    limit: int | None = 50
    columns: bool = False


class Place(TypedDict):
    path: str
    line: int
    symbol: str  # Empty for a file as a whole.
    cell: NotRequired[int]


class ChangedSymbol(Place):
    change: Literal["added", "modified", "removed"]  # A removed symbol has the line that it had.


class Impact(TypedDict):
    symbols: list[ChangedSymbol]
    callers: list[Reference]
    tests: list[Place]
    notice: NotRequired[str]


@dataclass(frozen=True)
class FindImpact(Request[Impact]):
    """What the uncommitted change touches, or all the work since the commit `base`."""

    base: str = ""


class TouchedSymbol(TypedDict):
    symbol: str
    change: Literal["added", "modified", "removed"]
    start_line: int  # A removed symbol has the lines that it had. A notebook's count through its code cells.
    end_line: int
    callers: list[Reference]


class TouchedFile(TypedDict):
    path: str
    symbols: list[TouchedSymbol]
    tests: list[Place]


class ImpactByFile(TypedDict):
    files: list[TouchedFile]
    notice: NotRequired[str]


@dataclass(frozen=True)
class FindImpactByFile(Request[ImpactByFile]):
    """As `FindImpact`, with each symbol's own callers and each file's own tests."""

    base: str = ""


FindingKind = Literal["removed", "renamed", "moved", "signature", "repeat"]


class Finding(TypedDict):
    """What an edit did to a definition, and the lines that this leaves to be mended."""

    kind: FindingKind
    path: str
    symbol: str
    detail: str  # The new name, path or parameters. For a repeat, the name of the function that was there.
    lines: list[Match]  # The first of the uses that are left. For a repeat, where that function starts.
    total: int
    certain: bool  # False if only its name ties some line to the definition.
    tests: list[Place]


class Unfinished(TypedDict):
    findings: list[Finding]
    broken: list[str]  # The files that cannot be judged until their new syntax errors are mended.


@dataclass(frozen=True)
class FindUnfinished(Request[Unfinished]):
    """What some edits, which are on disk, have left undone."""

    before: dict[str, str]  # The earlier text of each edited file. It is empty for a new one.


class Signatures(TypedDict):
    path: str
    text: str  # In the file's order, each member below the line that opens its type.


class LikelyCalls(TypedDict):
    files: list[Signatures]  # The likeliest file first.


@dataclass(frozen=True)
class FindLikelyCalls(Request[LikelyCalls]):
    """The definitions in other files that the code at a cursor is likely to need, within `size` bytes."""

    path: str  # The buffer stands in for this file, which need not exist.
    before: str
    after: str
    size: int


class FileStatus(TypedDict):
    path: str
    indexed: bool
    reason: str | None
    language: str | None
    chunks: int


@dataclass(frozen=True)
class GetFileStatus(Request[FileStatus]):
    """Whether a file is indexed, and why not."""

    path: str


class Summary(TypedDict):
    root: str
    files: int
    chunks: int
    pending_vectors: int
    embedding_model: NotRequired[str]  # Absent until there is an index.
    watcher: NotRequired[Literal["events", "polling"]]  # Only a running service tells this and the next.
    vector_problem: NotRequired[str | None]


class Status(Summary):
    pid: int | None


@dataclass(frozen=True)
class GetStatus(Request[Status]):
    """The size and state of the index. Unlike `IndexClient.status`, this starts the service."""


class BuildReport(Summary):
    embedded: int


@dataclass(frozen=True)
class BuildIndex(Request[BuildReport]):
    """Make the index current, verify it, and mend it."""

    wait: bool = True  # For the vectors.
    rebuild: bool = False
    model: str = ""  # An embedding model to change to.
    load: bool = False  # Wait for the model even without `wait`, as a new model always does.


@dataclass(frozen=True)
class Watch(Request[None]):
    """A `Changed` for each file that is indexed anew. It never ends by itself."""


class SignalRow(TypedDict):
    path: str
    start_line: int
    end_line: int
    signals: dict[str, float]


class Signals(TypedDict):
    kind: str
    files: list[SignalRow]
    chunks: list[SignalRow]
    covering: list[SignalRow]  # Test files.


@dataclass(frozen=True)
class GetSignals(Request[Signals]):
    """The unweighted signals of a query's candidate files, and of the chunks of `paths`."""

    query: str
    paths: tuple[str, ...] = ()


# The client


@dataclass(frozen=True)
class Notice:
    message: str


@dataclass(frozen=True)
class Progress:
    stage: Stage
    done: int
    total: int  # 0 if unknown.
    seconds_left: int | None = None


@dataclass(frozen=True)
class Changed:
    path: str


@dataclass(frozen=True)
class Answer(Generic[Result]):
    result: Result


Update = Notice | Progress | Changed
Listener = Callable[[Update], object]


class IndexClient:
    """Talks to the service of one root, and starts it on demand. Every answer sees every earlier save."""

    def __init__(self, root: Path, listener: Listener = lambda update: None) -> None:
        self.root = root
        self.listener = listener

    @property
    def folder(self) -> Path:
        """Where this machine keeps the root's index."""
        return own_folder(self.root)

    def ask(self, request: Request[Result]) -> Result:
        """The request's result. Updates on the way go to the listener."""
        with closing(self.replies(request)) as replies:
            for reply in replies:
                if isinstance(reply, Answer):
                    return reply.result
                self.listener(reply)
        raise AssertionError("The replies end with an answer.")

    def replies(self, request: Request[Result]) -> Generator[Update | Answer[Result], None, None]:
        """Updates as they come, then the answer. Closing the generator closes its connection."""
        lasting = isinstance(request, Watch)
        with closing(exchange(self.root, type(request).__name__, vars(request), lasting)) as replies:
            for reply in replies:
                match reply:
                    case {"notice": message}:
                        yield Notice(message)
                    case {"progress": {"stage": stage, "done": done, "total": total}}:
                        yield Progress(stage, done, total, reply["progress"].get("seconds_left"))
                    case {"changed": path}:
                        yield Changed(path)
                    case {"result": result}:
                        yield Answer(result)

    def start(self) -> None:
        """Have the index made current, without waiting for that."""
        send_and_leave(self.root, GetStatus.__name__)

    def status(self) -> Status:
        """Starts no service. With none running, the figures are the last that one recorded."""
        if is_running(self.root):
            return self.ask(GetStatus())
        empty = Status(root=str(self.root), files=0, chunks=0, pending_vectors=0, pid=None)
        return cast(Status, {**empty, **wire.read_summary(self.folder)})

    def stop(self) -> bool:
        """End the service, and return whether one was running."""
        return stop_service(self.folder)


# What runs without the service. Each imports its parts only when it is called.


class SyntaxChecker:
    """Parses in a process of its own, started on demand, since a grammar can spin forever."""

    def __init__(self) -> None:
        from indexer.common.worker import Worker

        self._worker = Worker("indexer.parsing.syntax_errors")

    def new_errors(self, path: str, before: str, after: str) -> list[str]:
        """The syntax errors that an edit brought in; none if the file could not be parsed."""
        from indexer.common.worker import WorkerDied

        try:
            return list(self._worker.call("new_errors", path, before, after))
        except (WorkerDied, TransientError):
            return []

    def close(self) -> None:
        self._worker.stop()


class SuggestionTrimmer:
    """Parses in a process of its own, and so never waits for the index. One thread uses it at a time."""

    def __init__(self) -> None:
        from indexer.common.worker import Worker

        self._worker = Worker("indexer.completion.trimming")

    def has_ended(self, language: str, before: str, suggestion: str, after: str) -> bool:
        """Whether a suggestion that is still being written has gone past the end of its syntax node."""
        return bool(self._call("has_ended", language, before, suggestion, after))

    def trim(self, language: str, before: str, suggestion: str, after: str) -> str:
        """A suggestion up to the end of its syntax node, less what follows the cursor already."""
        return str(self._call("trim", language, before, suggestion, after))

    def close(self) -> None:
        self._worker.stop()

    def _call(self, name: str, language: str, *texts: str) -> object:
        from indexer.common.worker import WorkerDied

        with suppress(WorkerDied):
            return self._worker.call(name, language, *texts)
        try:
            return self._worker.call(name, "text", *texts)  # Brackets and indentation need no grammar.
        except WorkerDied as error:
            raise McError(f"The process that trims suggestions ended ({error}). Try again.") from None


class Evaluation(TypedDict):
    base: str
    queries: int
    files: int
    embedding_model: str
    modes: dict[Mode, dict[str, float]]  # Each mode's hit_at_1, hit_at_5 and mrr.


def evaluate(root: Path, commits: int, model: str, listener: Listener) -> Evaluation:
    """Score each search mode on the last commits' messages. An empty `model` is the root's own."""
    from indexer.sources import evaluation

    return evaluation.evaluate(root, commits, model, listener)


def prune_vectors(older_than_days: int) -> int:
    """Delete the vectors on the Chroma server that were added longer ago. Returns how many."""
    from indexer.common.settings import load_settings
    from indexer.common.worker import Worker

    settings = load_settings()
    if not settings.chroma_url:
        raise McError("No Chroma server is set (`chroma_url`). A local index prunes itself.")
    worker = Worker("indexer.vectors.vectoriser:Vectoriser", credentials=True)
    try:
        return int(worker.call("prune", settings, older_than_days))
    finally:
        worker.stop()


class StoredIndex(NamedTuple):
    folder: Path
    key: str  # The `root_key` of its root.
    root: str | None  # None if the index never recorded it.
    size: int  # In bytes.
    is_orphan: bool  # Its root is gone from this machine, or it was left unfinished.


def list_indexes() -> list[StoredIndex]:
    indexes = []
    for place in sorted(indexes_folder().glob("*/v*")):
        root = wire.read_summary(place).get("root")
        size = sum(file.stat().st_size for file in place.rglob("*") if file.is_file())
        is_abandoned = not Path(root).is_dir() if root else not wire.owner(place)
        is_orphan = is_abandoned and not was_used_elsewhere(place)
        indexes.append(StoredIndex(place, place.parent.name, root, size, is_orphan))
    return indexes


def delete_index(index: StoredIndex) -> bool:
    """Stops its service first. Returns False, and deletes nothing, if another machine is using it."""
    import shutil

    if is_held_elsewhere(index.folder):
        return False
    stop_service(index.folder)
    shutil.rmtree(index.folder)
    with suppress(OSError):  # Another format's folder may still be in it.
        index.folder.parent.rmdir()
    return True


def delete_vector_cache() -> None:
    for file in app_folder("cache").glob("vectors-v*"):
        file.unlink()


# Sources: what can be searched besides the repository.


class SourceFile(NamedTuple):
    source: str
    path: str  # Within the source.
    file: Path
    package: str = ""  # A dependency's name and version.

    @property
    def label(self) -> str:
        return f"{self.source}:{self.path}"


class Lead(NamedTuple):
    place: SourceFile
    line: int


class Transcript(NamedTuple):
    """A saved conversation, which only the agent's layer can read."""

    id: str
    file: Path
    read: Callable[[], str]


ListTranscripts = Callable[[Path], list[Transcript]]  # Those of a root.


class SourceInfo(TypedDict):
    name: str
    kind: Literal["built in", "repository"]
    about: str
    path: NotRequired[str]  # A repository's.


class Sources(Protocol):
    """One repository's sources. Where a `conversation` is given, that one is under way, and is left out."""

    def client(self, name: str, listener: Listener, conversation: str = "") -> IndexClient:
        """It answers `Search`, `Grep`, `FindSymbol` and `FindDefinitions`. Each entry gets `source` and `file`."""

    def locate(self, name: str, path: str, update: bool = False, conversation: str = "") -> SourceFile:
        """The file that a path in a source means. With `update`, the source is first brought up to date."""

    def definers(self, name: str) -> list[Lead]:
        """Where dependencies define a name. This stores nothing."""

    def describe(self) -> list[SourceInfo]: ...

    def stop(self) -> list[str]:
        """End their services, and return the names of those that had one."""

    def forget_conversations(self) -> None:
        """Delete the text, keywords and vectors of all. The next use indexes those that are still saved."""


def open_sources(root: Path, transcripts: ListTranscripts | None) -> Sources:
    """Without `transcripts`, conversations are not served."""
    from indexer.sources.registry import Registry

    return Registry(root, transcripts)


class StoredSource(TypedDict):
    source: str
    root: str | None  # None for the dependencies, which all repositories share.
    bytes: int
    deleted: bool


def clean_sources(root: Path | None, everything: bool, keep: bool) -> list[StoredSource]:
    """Unless `keep`, delete what is stored for the root's sources, for all, or else for roots that are gone."""
    from indexer.sources import cleanup

    return cleanup.clean_sources(root, everything, keep)
