"""Finds the `file:line` locations in a failed command's output, and appends their code to save a read."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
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
_GO_PACKAGE = re.compile(r"^FAIL\t(?P<package>\S+)")
_PYTHON_FRAME = re.compile(r'\s*File "|\S+\.py:\d+: (in |$)')
_WARNING = re.compile(r"(?i:\bwarn(ing)?\b|\bnote:)|: \w+Warning: ")
_BLOCK_END = re.compile(r"[)\]};,]+|end")


class _PrintedLocation(NamedTuple):
    """A location as a program printed it, before its path is resolved."""

    path: str
    line: int
    prefix: str  # The text before it on its line of output.
    go_package: str  # `go test` prints bare file names, and their package on a later FAIL line.
    is_warning: bool
    order: int  # The innermost frame has the lowest.


def add_error_excerpts(
    result: ToolOutcome, workspace: Workspace, shown: Sequence[LineRange], max_bytes: int
) -> ToolOutcome:
    """Append code to an already masked result, within `max_bytes`. Lines in `shown` are not repeated."""
    budget = min(max(int(max_bytes * _EXCERPT_SHARE), max_bytes - byte_size(result.text)), _MAX_EXCERPT_BYTES)
    output = truncate_middle(result.text, max_bytes - budget)
    folder = relative_folder(workspace.root, result.failed_command_cwd or workspace.root)
    locations = find_error_locations(result.text, folder, workspace.files, workspace.tree.files)
    excerpts: list[Quote] = []
    printed: list[Quote] = []  # Error lines that the output itself shows, and so can be cited.
    for path, line in islice(locations, _MAX_LOCATIONS):
        lines = workspace.files.lines(path) or []
        if not 0 < line <= len(lines) or len(excerpts) == _MAX_EXCERPTS:
            continue
        seen = {number for item in shown if item.path == path for number in range(item.start, item.end + 1)}
        new = [
            number
            for number in _lines_around(lines, line)
            if lines[number - 1].strip() and number not in seen
        ]
        unprinted = [number for number in new if lines[number - 1].strip() not in output]
        if line in new and line not in unprinted:
            printed.append(Quote(path, line, [lines[line - 1]], cut=True))
        if not unprinted or unprinted[0] > line or {line, max(line - 1, 1)} <= seen:
            continue  # The model has seen what leads up to the line.
        for start, end in ((unprinted[0], max(new[-1], line)), (line, line)):
            merged = _merge(excerpts, path, start, end, lines)
            if byte_size(f"\n\n{_HEADING}{_render(merged)}") <= budget:
                excerpts = merged
                break
    appendix = f"\n\n{_HEADING}\n{_render(excerpts)}" if excerpts else ""
    text = truncate_middle(result.text, max_bytes - byte_size(appendix)) + appendix
    return replace(result, text=text, quotes=excerpts + printed)


def find_error_locations(
    output: str, folder: str, files: Files, paths: Collection[str]
) -> Iterator[tuple[str, int]]:
    """Yield each line of `paths` that a command run in `folder` named, the likeliest cause first."""
    for root in (f"file://{url_quote(str(files.root))}/", f"file://{files.root}/", f"{files.root}/"):
        output = output.replace(root, _ROOT_MARKER)
    by_name = defaultdict(list)
    for path in paths:
        by_name[os.path.basename(path)].append(path)
    ranked = sorted(_parse_locations(output), key=lambda printed: (printed.is_warning, printed.order))
    candidates = [printed for printed in ranked if os.path.basename(printed.path) in by_name]
    has_errors = False
    for printed in candidates[:_MAX_CANDIDATES]:
        if printed.is_warning and has_errors:
            return
        same_name = by_name[os.path.basename(printed.path)]
        matches = _possible_files(printed, same_name, folder, files)
        if len(matches) == 1 and matches[0] in same_name:
            has_errors = not printed.is_warning
            yield matches[0], printed.line


def _parse_locations(output: str) -> Iterator[_PrintedLocation]:
    go_package = ""
    for position, (previous, text) in reversed(list(enumerate(pairwise(["", *output.split("\n")])))):
        if failure := _GO_PACKAGE.match(text):
            go_package = failure["package"]
        # Rust prints the location on the line after its message.
        is_warning = bool(_WARNING.search(previous if text.lstrip().startswith("-->") else text))
        # Python prints the innermost frame last. Other languages print it first.
        order = -position if _PYTHON_FRAME.match(text) else position
        for match in _LOCATION.finditer(text):
            path = match["quoted"] or match["path"]
            if "[" in path and "]" not in path:  # As in `[src/a.rs:3]`.
                _, _, path = path.rpartition("[")
            line = int(match["quoted_line"] or match["line"])
            prefix = text[max(match.start() - 300, 0) : match.start()]
            yield _PrintedLocation(url_unquote(path), line, prefix, go_package, is_warning, order)


def _possible_files(printed: _PrintedLocation, same_name: list[str], folder: str, files: Files) -> list[str]:
    """Return the files that a printed path may mean. It may be absolute, relative or only a file name."""
    if printed.path.startswith(_ROOT_MARKER):
        return [os.path.normpath(printed.path.removeprefix(_ROOT_MARKER))]
    if os.path.isabs(printed.path):  # Not matched by suffix: it may be a library's file.
        return [os.path.relpath(os.path.realpath(printed.path), files.root)]
    if frame := _JVM_FRAME.search(printed.prefix):
        declaration = re.compile(rf"package {re.escape(frame['package'].rstrip('.'))}\s*(;|$)")
        return [path for path in same_name if any(map(declaration.match, files.lines(path) or ()))]
    if printed.path.endswith(".go") and "/" not in printed.path:
        in_package = [path for path in same_name if printed.go_package.endswith(f"/{os.path.dirname(path)}")]
        if in_package:
            return [max(in_package, key=len)]
    for base in (folder, ""):
        path = os.path.normpath(os.path.join(base, printed.path))
        if os.path.lexists(files.root / path):
            return [path]
    suffix = "/" + re.sub(r"^(\.\.?/)+", "", printed.path)
    matches = [path for path in same_name if f"/{path}".endswith(suffix)]
    return [path for path in matches if path.startswith(f"{folder}/")] or matches


def _lines_around(lines: list[str], line: int) -> range:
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


def _merge(quotes: list[Quote], path: str, start: int, end: int, lines: list[str]) -> list[Quote]:
    """Return the quotes with a range added, joined with any that it overlaps or adjoins."""
    joined = [old for old in quotes if old.path == path and old.start <= end + 1 and start <= old.end + 1]
    for old in joined:
        start, end = min(start, old.start), max(end, old.end)
    merged = [quote for quote in quotes if quote not in joined]
    position = quotes.index(joined[0]) if joined else len(quotes)
    merged.insert(position, Quote(path, start, lines[start - 1 : end]))
    return merged


def _render(quotes: list[Quote]) -> str:
    return "\n".join(
        f"{quote.path}:{quote.start}-{quote.end}\n{number_lines(quote.lines, quote.start)}"
        for quote in quotes
    )
