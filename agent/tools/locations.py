"""The places in the repository that a traceback, a compiler or a test runner names."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple
from urllib.parse import quote, unquote

from agent.workspace.files import Files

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


class Location(NamedTuple):
    path: str
    line: int


class _Mention(NamedTuple):
    path: str  # As it was printed.
    line: int
    before: str  # The output's line up to it.
    offset: int
    rank: tuple[bool, int]  # The lowest is likeliest to be the cause.


def named_locations(output: str, folder: str, files: Files, listed: Collection[str]) -> Iterator[Location]:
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
            yield Location(path, mention.line)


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
