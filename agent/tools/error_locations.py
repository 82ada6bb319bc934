"""Adds to a failed command's result the code that its output names, which saves the model a read."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple
from urllib.parse import quote, unquote

from agent.conversation.quotes import Quote
from agent.sizes import byte_size, truncate_middle
from agent.tools.base import Result
from agent.workspace.files import Files
from agent.workspace.workspace import Workspace
from indexer.api import LineRange
from indexer.common.passages import numbered
from indexer.common.paths import relative_folder

_ROOT = "/@root/"  # Stands for the root's own path, which may hold spaces.
_PLACE = re.compile(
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
_WARNING = re.compile(r"(?i:\bwarn(ing)?\b|\bnote:)|: \w+Warning: ")
_PYTHON_FRAME = re.compile(r'\s*File "|\S+\.py:\d+: (in |$)')
_MOST_MENTIONS = 300  # That are looked up.


class ErrorLocation(NamedTuple):
    path: str
    line: int


class _Mention(NamedTuple):
    path: str  # As it was printed.
    line: int
    before: str  # The output's line up to it.
    offset: int
    rank: tuple[bool, int]  # The lowest is likeliest to be the cause.


def find_error_locations(
    output: str, folder: str, files: Files, listed: Collection[str]
) -> Iterator[ErrorLocation]:
    """The listed files' lines that the output of a command in `folder` names, likeliest cause first."""
    for spelling in (f"file://{quote(str(files.root))}/", f"file://{files.root}/", f"{files.root}/"):
        output = output.replace(spelling, _ROOT)
    finder = _Finder(output, folder, files, listed)
    mentions = sorted(_mentions(output), key=lambda mention: mention.rank)
    plausible = [mention for mention in mentions if finder.namesakes(mention)][:_MOST_MENTIONS]
    has_errors = False
    for mention in plausible:
        is_warning, _ = mention.rank
        path = None if is_warning and has_errors else finder.path_of(mention)
        if path:
            has_errors = has_errors or not is_warning
            yield ErrorLocation(path, mention.line)


def _mentions(output: str) -> Iterator[_Mention]:
    """Programs print the innermost place first, except Python. Warnings come after all else."""
    offset = 0
    previous = ""
    for text in output.split("\n"):
        # Rust names the place on the line after its message.
        is_warning = bool(_WARNING.search(previous if text.lstrip().startswith("-->") else text))
        rank = (is_warning, -offset if _PYTHON_FRAME.match(text) else offset)
        for found in _PLACE.finditer(text):
            path = found["quoted"] or found["path"]
            if "[" in path and "]" not in path:  # As in `[src/a.rs:3]`.
                _, _, path = path.rpartition("[")
            before = text[max(found.start() - 300, 0) : found.start()]
            yield _Mention(unquote(path), int(found["quoted_line"] or found["line"]), before, offset, rank)
        offset += len(text) + 1
        previous = text


class _Finder:
    def __init__(self, output: str, folder: str, files: Files, listed: Collection[str]) -> None:
        self._output = output
        self._folder = folder
        self._files = files
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in listed:
            self._by_name[os.path.basename(path)].append(path)

    def namesakes(self, mention: _Mention) -> list[str]:
        return self._by_name.get(os.path.basename(mention.path), [])

    def path_of(self, mention: _Mention) -> str | None:
        """The one listed file that a printed path stands for."""
        written = mention.path
        namesakes = self.namesakes(mention)
        if written.startswith(_ROOT):
            candidates = [os.path.normpath(written.removeprefix(_ROOT))]
        elif os.path.isabs(written):  # A library's file may end like one of the repository's.
            candidates = [os.path.relpath(os.path.realpath(written), self._files.root)]
        elif frame := _JVM_FRAME.search(mention.before):
            candidates = [path for path in namesakes if self._declares(path, frame["package"].rstrip("."))]
        else:
            candidates = self._in_go_package(mention) or self._by_path(written, namesakes)
        return candidates[0] if len(candidates) == 1 and candidates[0] in namesakes else None

    def _by_path(self, written: str, namesakes: list[str]) -> list[str]:
        for start in (self._folder, ""):
            path = os.path.normpath(os.path.join(start, written))
            if os.path.lexists(self._files.root / path):
                return [path]
        ending = "/" + re.sub(r"^(\.\.?/)+", "", written)
        ending_so = [path for path in namesakes if f"/{path}".endswith(ending)]
        return [path for path in ending_so if path.startswith(f"{self._folder}/")] or ending_so

    def _in_go_package(self, mention: _Mention) -> list[str]:
        """`go test` gives a file's bare name, and its package only on the line that ends the failures."""
        is_bare = mention.path.endswith(".go") and "/" not in mention.path
        failed = _GO_PACKAGE.search(self._output, mention.offset) if is_bare else None
        if not failed:
            return []
        package = failed["package"]
        inside = [path for path in self.namesakes(mention) if package.endswith(f"/{os.path.dirname(path)}")]
        return sorted(inside, key=len)[-1:]

    def _declares(self, path: str, package: str) -> bool:
        declaration = re.compile(rf"package {re.escape(package)}\s*(;|$)")
        return any(map(declaration.match, self._files.lines(path) or ()))


_HEADING = "[mc] The code at the places that this output names:"
_SHARE = 0.35  # Of the result's bytes, unless the output leaves more.
_LARGEST = 3000  # Bytes.
_MOST_PLACES = 4
_MOST_TRIED = 30
_LEAST_BEFORE = 3  # Lines.
_MOST_BEFORE = 12
_MOST_AFTER = 4
_CLOSES_BLOCK = re.compile(r"[)\]};,]+|end")


def add_error_excerpts(result: Result, workspace: Workspace, held: Sequence[LineRange], limit: int) -> Result:
    """The result within `limit` bytes. Its text is masked already. `held` is what the model has."""
    room = min(max(int(limit * _SHARE), limit - byte_size(result.text)), _LARGEST)
    excerpts = _Excerpts(truncate_middle(result.text, limit - room), held, room - byte_size(_HEADING) - 2)
    folder = relative_folder(workspace.root, result.failure_folder or workspace.root)
    locations = find_error_locations(result.text, folder, workspace.files, workspace.tree.files)
    for location in islice(locations, _MOST_TRIED):
        excerpts.add(location, workspace.files.lines(location.path) or [])
    code = _render(excerpts.shown)
    appendix = f"\n\n{_HEADING}\n{code}" if code else ""
    text = truncate_middle(result.text, limit - byte_size(appendix)) + appendix
    return replace(result, text=text, quotes=[*excerpts.shown, *excerpts.printed])


class _Excerpts:
    def __init__(self, output: str, held: Sequence[LineRange], room: int) -> None:
        self.shown: list[Quote] = []
        self.printed: list[Quote] = []  # Named lines that the output gives itself, and so may be cited.
        self._output = output
        self._held = held
        self._room = room

    def add(self, location: ErrorLocation, lines: list[str]) -> None:
        path, named = location
        if not 0 < named <= len(lines) or len(self.shown) == _MOST_PLACES:
            return
        around = _around(lines, named)
        new = [number for number in around if lines[number - 1].strip() and not self._is_held(path, number)]
        unprinted = [number for number in new if lines[number - 1].strip() not in self._output]
        if named in new and named not in unprinted:
            self.printed.append(Quote(path, named, [lines[named - 1]], cut=True))
        if not unprinted or unprinted[0] > named:  # The model has all that leads up to the line.
            return
        if self._is_held(path, named) and self._is_held(path, max(named - 1, 1)):
            return
        for start, end in ((unprinted[0], max(new[-1], named)), (named, named)):
            merged = _merged(self.shown, Quote(path, start, lines[start - 1 : end]), lines)
            if byte_size(_render(merged)) <= self._room:
                self.shown = merged
                return

    def _is_held(self, path: str, number: int) -> bool:
        return any(item.path == path and item.start <= number <= item.end for item in self._held)


def _around(lines: list[str], named: int) -> range:
    """A few lines on each side, within the outermost block that opens nearby, most often a function."""
    window = range(max(named - _MOST_BEFORE, 1), named + 1)
    depths = {number: _depth(lines[number - 1]) for number in window if lines[number - 1].strip()}
    start = min(reversed(depths), key=depths.__getitem__, default=named)
    depth = depths.get(start, 0)
    if depth == depths.get(named, depth):  # No block opens nearby.
        return range(max(named - _LEAST_BEFORE, 1), min(named + _MOST_AFTER, len(lines)) + 1)
    end = named
    for line in lines[named : named + _MOST_AFTER]:
        is_outside = line.strip() and _depth(line) <= depth
        if not is_outside or _CLOSES_BLOCK.fullmatch(line.strip()):
            end += 1
        if is_outside:
            break
    return range(start, end + 1)


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _merged(quotes: list[Quote], new: Quote, lines: list[str]) -> list[Quote]:
    """The quotes and a new one, which takes in those that it touches."""
    touched = [
        old
        for old in quotes
        if old.path == new.path and old.start <= new.end + 1 and new.start <= old.end + 1
    ]
    start = min(quote.start for quote in (*touched, new))
    end = max(quote.end for quote in (*touched, new))
    merged = [quote for quote in quotes if quote not in touched]
    merged.insert(
        quotes.index(touched[0]) if touched else len(quotes), Quote(new.path, start, lines[start - 1 : end])
    )
    return merged


def _render(quotes: list[Quote]) -> str:
    return "\n".join(
        f"{quote.path}:{quote.start}-{quote.end}\n{numbered(quote.lines, quote.start)}" for quote in quotes
    )
