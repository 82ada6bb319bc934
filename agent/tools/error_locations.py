"""Finds the `file:line` locations in a failed command's output, and appends their code to save a read."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple
from urllib.parse import quote as url_quote
from urllib.parse import unquote as url_unquote

from agent.conversation.quotes import Quote
from agent.tools.base import ToolOutcome
from agent.workspace.files import Files
from agent.workspace.workspace import Workspace
from indexer.common.paths import relative_folder
from indexer.common.text import byte_size, truncate_middle
from indexer.passages import number_lines
from indexer.protocol import LineRange

_HEADING = "[mc] Code at the locations in this output:"
_EXCERPT_SHARE = 0.35  # Of the result's bytes, unless the output leaves more.
_MAX_EXCERPT_BYTES = 3000
_MAX_EXCERPTS = 4
_MAX_LOCATIONS = 30
_MAX_CANDIDATES = 300
_MIN_LINES_BEFORE = 3
_MAX_LINES_BEFORE = 12
_MAX_LINES_AFTER = 4

_ROOT_MARKER = "/@root/"  # Replaces the root's absolute path, which may contain spaces.
_LOCATION = re.compile(
    r"""
    File\ "(?P<quoted>[^"\n]{1,500})",\ line\ (?P<quoted_line>\d{1,7})
    | (?<![\w./@+~%\[\]$-]) (?P<path>[\w./@+~%\[\]$-]{1,500}+)
      (?: :                     # Most programs
        | \(                    # tsc, C#, and PHP's stack
        | :\[                   # Maven
        | (?::\ ?|\ on\ |\ )line\  # .NET, bash, PHP and Perl
      ) (?P<line>\d{1,7})\b
    """,
    re.VERBOSE,
)
_JVM_FRAME = re.compile(r"at (?:\S*/)?(?P<package>(?:[a-z_]\w*\.)+)[A-Z][^(]*\($")
_GO_PACKAGE = re.compile(r"^FAIL\t(?P<package>\S+)", re.M)
_PYTHON_FRAME = re.compile(r'\s*File "|\S+\.py:\d+: (in |$)')
_WARNING = re.compile(r"(?i:\bwarn(ing)?\b|\bnote:)|: \w+Warning: ")
_BLOCK_END = re.compile(r"[)\]};,]+|end")


class ErrorLocation(NamedTuple):
    path: str
    line: int


class _PrintedLocation(NamedTuple):
    """A location as a program printed it, before its path is resolved."""

    path: str
    line: int
    prefix: str  # The text before it on its line of output.
    offset: int  # Of that line in the output.
    is_warning: bool
    order: int  # The innermost frame has the lowest.


def add_error_excerpts(
    result: ToolOutcome, workspace: Workspace, shown: Sequence[LineRange], max_bytes: int
) -> ToolOutcome:
    """Append code to an already masked result, within `max_bytes`. Lines in `shown` are not repeated."""
    budget = min(max(int(max_bytes * _EXCERPT_SHARE), max_bytes - byte_size(result.text)), _MAX_EXCERPT_BYTES)
    output = truncate_middle(result.text, max_bytes - budget)
    collector = _ExcerptCollector(output, shown, budget - byte_size(_HEADING) - 2)
    folder = relative_folder(workspace.root, result.failed_command_cwd or workspace.root)
    locations = find_error_locations(result.text, folder, workspace.files, workspace.tree.files)
    for location in islice(locations, _MAX_LOCATIONS):
        collector.add(location, workspace.files.lines(location.path) or [])
    code = _render(collector.excerpts)
    appendix = f"\n\n{_HEADING}\n{code}" if code else ""
    text = truncate_middle(result.text, max_bytes - byte_size(appendix)) + appendix
    return replace(result, text=text, quotes=[*collector.excerpts, *collector.printed_lines])


def find_error_locations(
    output: str, folder: str, files: Files, paths: Collection[str]
) -> Iterator[ErrorLocation]:
    """Yield the locations in `paths` that a command run in `folder` printed, the likeliest cause first."""
    for root in (f"file://{url_quote(str(files.root))}/", f"file://{files.root}/", f"{files.root}/"):
        output = output.replace(root, _ROOT_MARKER)
    resolver = _PathResolver(output, folder, files, paths)
    ranked = sorted(_parse_locations(output), key=lambda printed: (printed.is_warning, printed.order))
    candidates = [printed for printed in ranked if resolver.same_name(printed)][:_MAX_CANDIDATES]
    has_errors = False
    for printed in candidates:
        path = None if printed.is_warning and has_errors else resolver.resolve(printed)
        if path:
            has_errors = has_errors or not printed.is_warning
            yield ErrorLocation(path, printed.line)


def _parse_locations(output: str) -> Iterator[_PrintedLocation]:
    offset = 0
    previous = ""
    for text in output.split("\n"):
        # Rust prints the location on the line after its message.
        is_warning = bool(_WARNING.search(previous if text.lstrip().startswith("-->") else text))
        # Python prints the innermost frame last. Other languages print it first.
        order = -offset if _PYTHON_FRAME.match(text) else offset
        for match in _LOCATION.finditer(text):
            path = match["quoted"] or match["path"]
            if "[" in path and "]" not in path:  # As in `[src/a.rs:3]`.
                _, _, path = path.rpartition("[")
            line = int(match["quoted_line"] or match["line"])
            prefix = text[max(match.start() - 300, 0) : match.start()]
            yield _PrintedLocation(url_unquote(path), line, prefix, offset, is_warning, order)
        offset += len(text) + 1
        previous = text


class _PathResolver:
    """Maps a printed path, which may be absolute, relative or only a file name, to a repository file."""

    def __init__(self, output: str, folder: str, files: Files, paths: Collection[str]) -> None:
        self._output = output
        self._folder = folder
        self._files = files
        self._paths_by_name: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._paths_by_name[os.path.basename(path)].append(path)

    def same_name(self, printed: _PrintedLocation) -> list[str]:
        """Return the repository's files with the same base name."""
        return self._paths_by_name.get(os.path.basename(printed.path), [])

    def resolve(self, printed: _PrintedLocation) -> str | None:
        """Return the file that the location refers to, or None if there is not exactly one."""
        same_name = self.same_name(printed)
        if printed.path.startswith(_ROOT_MARKER):
            matches = [os.path.normpath(printed.path.removeprefix(_ROOT_MARKER))]
        elif os.path.isabs(printed.path):  # Not matched by suffix: it may be a library's file.
            matches = [os.path.relpath(os.path.realpath(printed.path), self._files.root)]
        elif frame := _JVM_FRAME.search(printed.prefix):
            package = frame["package"].rstrip(".")
            matches = [path for path in same_name if self._declares_package(path, package)]
        else:
            matches = self._match_go_package(printed) or self._match_relative(printed.path, same_name)
        return matches[0] if len(matches) == 1 and matches[0] in same_name else None

    def _match_relative(self, relative: str, same_name: list[str]) -> list[str]:
        for base in (self._folder, ""):
            path = os.path.normpath(os.path.join(base, relative))
            if os.path.lexists(self._files.root / path):
                return [path]
        suffix = "/" + re.sub(r"^(\.\.?/)+", "", relative)
        matches = [path for path in same_name if f"/{path}".endswith(suffix)]
        return [path for path in matches if path.startswith(f"{self._folder}/")] or matches

    def _match_go_package(self, printed: _PrintedLocation) -> list[str]:
        """Resolve a bare file name from `go test`, which prints the package on a later FAIL line."""
        is_bare = printed.path.endswith(".go") and "/" not in printed.path
        fail_line = _GO_PACKAGE.search(self._output, printed.offset) if is_bare else None
        if not fail_line:
            return []
        package = fail_line["package"]
        matches = [path for path in self.same_name(printed) if package.endswith(f"/{os.path.dirname(path)}")]
        return sorted(matches, key=len)[-1:]

    def _declares_package(self, path: str, package: str) -> bool:
        declaration = re.compile(rf"package {re.escape(package)}\s*(;|$)")
        return any(map(declaration.match, self._files.lines(path) or ()))


class _ExcerptCollector:
    """Collects the lines around each location that the model has not seen, within a size limit."""

    def __init__(self, output: str, shown: Sequence[LineRange], max_bytes: int) -> None:
        self.excerpts: list[Quote] = []
        self.printed_lines: list[Quote] = []  # Error lines that the output itself shows, and so can be cited.
        self._output = output
        self._shown = shown
        self._max_bytes = max_bytes

    def add(self, location: ErrorLocation, lines: list[str]) -> None:
        path, line = location
        if not 0 < line <= len(lines) or len(self.excerpts) == _MAX_EXCERPTS:
            return
        nearby = _surrounding_lines(lines, line)
        new = [number for number in nearby if lines[number - 1].strip() and not self._is_shown(path, number)]
        unprinted = [number for number in new if lines[number - 1].strip() not in self._output]
        if line in new and line not in unprinted:
            self.printed_lines.append(Quote(path, line, [lines[line - 1]], cut=True))
        if not unprinted or unprinted[0] > line:  # The model has seen everything that leads up to the line.
            return
        if self._is_shown(path, line) and self._is_shown(path, max(line - 1, 1)):
            return
        for start, end in ((unprinted[0], max(new[-1], line)), (line, line)):
            merged = _merge(self.excerpts, Quote(path, start, lines[start - 1 : end]), lines)
            if byte_size(_render(merged)) <= self._max_bytes:
                self.excerpts = merged
                return

    def _is_shown(self, path: str, number: int) -> bool:
        return any(shown.path == path and shown.start <= number <= shown.end for shown in self._shown)


def _surrounding_lines(lines: list[str], line: int) -> range:
    """Return a few line numbers on each side, within the outermost nearby block (usually a function)."""
    before = range(max(line - _MAX_LINES_BEFORE, 1), line + 1)
    indents = {number: _indent(lines[number - 1]) for number in before if lines[number - 1].strip()}
    start = min(reversed(indents), key=indents.__getitem__, default=line)
    block_indent = indents.get(start, 0)
    if block_indent == indents.get(line, block_indent):  # No block opens nearby.
        return range(max(line - _MIN_LINES_BEFORE, 1), min(line + _MAX_LINES_AFTER, len(lines)) + 1)
    end = line
    for text in lines[line : line + _MAX_LINES_AFTER]:
        is_outside = text.strip() and _indent(text) <= block_indent
        if not is_outside or _BLOCK_END.fullmatch(text.strip()):
            end += 1
        if is_outside:
            break
    return range(start, end + 1)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _merge(quotes: list[Quote], new: Quote, lines: list[str]) -> list[Quote]:
    """Return the quotes with `new` added, joined with any that it overlaps or adjoins."""
    joined = [
        old
        for old in quotes
        if old.path == new.path and old.start <= new.end + 1 and new.start <= old.end + 1
    ]
    start = min(quote.start for quote in (*joined, new))
    end = max(quote.end for quote in (*joined, new))
    merged = [quote for quote in quotes if quote not in joined]
    position = quotes.index(joined[0]) if joined else len(quotes)
    merged.insert(position, Quote(new.path, start, lines[start - 1 : end]))
    return merged


def _render(quotes: list[Quote]) -> str:
    return "\n".join(
        f"{quote.path}:{quote.start}-{quote.end}\n{number_lines(quote.lines, quote.start)}"
        for quote in quotes
    )
