"""Mines a clone for pairs: a doc comment and its definition, and a commit message and the code that it changed."""

import re
import subprocess
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from indexer.common.file_types import detect_language, detect_role
from indexer.common.git.objects import read_blobs, read_tree
from indexer.common.text import split_lines
from indexer.parsing.definitions import find_definitions
from indexer.parsing.grammars import parse_with_injections

# These limits keep the largest repositories from outweighing the rest.
_MAX_DOC_PAIRS = 4000
_MAX_COMMIT_PAIRS = 5000
_MAX_COMMITS = 12_000
_MAX_FILE_BYTES = 300_000
_MAX_CODE_CHARS = 1500  # About one chunk.
_MAX_DESCRIPTION_CHARS = 600
_MIN_TITLE_WORDS = 3
_MAX_FILES_IN_COMMIT = 3
_CONTEXT_LINES = 12

# Each language's diff driver in git, which puts the enclosing definition in a hunk's header.
_DIFF_DRIVERS = {
    "c": "cpp", "h": "cpp", "cc": "cpp", "cpp": "cpp", "cs": "csharp", "ex": "elixir", "go": "golang",
    "java": "java", "kt": "kotlin", "php": "php", "py": "python", "rb": "ruby", "rs": "rust",
    "js": "script", "ts": "script", "swift": "script",
}  # fmt: skip
_SCRIPT_DEFINITION = (
    r"^[ \t]*((export|default|async|public|private|internal|static|override|mutating)[ \t]+)*"
    r"(func|function|class|struct|interface|extension)[ \t*].*$"
    "\n!^[ \t]*(if|for|while|switch|catch|return)[ (]"
    "\n"
    r"^[ \t]{0,4}([A-Za-z_.]+[ \t=:]+)*[A-Za-z_]+ ?\(.*\{$"
)
_BUNDLED = re.compile(r"(?i)(^|/)_*(vendor(ed)?|third[-_]?party|deps|externals?|subprojects)/")

_ANNOTATION = re.compile(r"\s*(@(?!doc\b)\w|#\[|\[[A-Z]|template\b)")
_COMMENT_MARK = re.compile(r'\s*(//[/!]?|/\*+|\*+/?|#(?= |$)|@doc (~S)?"+)')
_DOCSTRING = re.compile(r':\n\s*r?"""(.*?)"""', re.S)
_DOC_MARKUP = re.compile(r'</?\w+[^>\n]*>|\{?@(link|code|linkplain|brief)\b|:\w+:(?=`)|\*/|"""')
_DOC_END = re.compile(r"^\s*([@\\:]\w+|```|>>>|iex>|#+ |\w+\n\s*-{3,}|(Args|Returns|Examples?):)", re.M)
_NOT_A_DESCRIPTION = re.compile(
    r"(?i)copyright|licen[sc]e|inheritdoc|^(todo|fixme|merge|revert|bump|release)\b"
    r"|\b(typos?|whitespace|lint\w*|clippy|rustfmt|gofmt|formatting|pep ?8|flake8|coding standards?)\b"
)
_COMMIT_NOISE = re.compile(
    r"^[A-Z]\w*([- ]\w+){0,2}: \S.*[@/].*$|^(Change-Id|git-svn-id|Signed-off-by|fbshipit[\w-]*): .*$"
    r"|https?://\S+|\(?(#|gh-)\d+\)?|\b[0-9a-f]{7,40}\b",
    re.M,
)
_DEFINED_NAME = re.compile(
    r"\b(?!(?:func|function|pub)\b)(\w+)(?:<.*>)? ?\(|\b(?:def\w*|class|struct|impl|type) (\w+)"
)


class Pair(NamedTuple):
    description: str  # Its first line is its title.
    path: str
    name: str
    code: str


def mine_pairs(clone: Path, seed: int) -> list[Pair]:
    return [*islice(doc_pairs(clone, seed), _MAX_DOC_PAIRS), *islice(commit_pairs(clone), _MAX_COMMIT_PAIRS)]


def _is_own_source(path: str) -> bool:
    _, _, extension = path.rpartition(".")
    return extension in _DIFF_DRIVERS and detect_role(path) == "source" and not _BUNDLED.search(path)


def _description(title: str, rest: str) -> str:
    """Join a title and the text after it. Return nothing if the title does not say what code does."""
    if len(title.split()) < _MIN_TITLE_WORDS or _NOT_A_DESCRIPTION.search(title):
        return ""
    return f"{' '.join(title.split())}\n{' '.join(rest.split())}"[:_MAX_DESCRIPTION_CHARS]


# Doc comments


def doc_pairs(clone: Path, seed: int) -> Iterator[Pair]:
    """Yield the documented definitions of the files at HEAD, which are taken in a random order."""
    files = [(path, entry.id) for path, entry in read_tree(clone, "HEAD").items() if _is_own_source(path)]
    Random(seed).shuffle(files)
    for (path, _), data in zip(files, read_blobs(clone, [blob for _, blob in files]), strict=True):
        if data and len(data) <= _MAX_FILE_BYTES:
            yield from _documented_definitions(path, data.decode(errors="replace").replace("\r\n", "\n"))


def _documented_definitions(path: str, text: str) -> Iterator[Pair]:
    language = detect_language(path)
    tree = parse_with_injections(language, text)
    lines = split_lines(text)
    for definition, _ in find_definitions(tree) if tree else ():
        code = "\n".join(lines[definition.start - 1 : definition.end])
        if language == "python":
            docstring = _DOCSTRING.match(code, max(code.find(":\n"), 0))
            comment = docstring[1] if docstring else ""
            code = _DOCSTRING.sub(":", code, count=1)
        else:
            comment = _comment_above(lines, definition.start - 1)
        prose, *_ = _DOC_END.split(_DOC_MARKUP.sub("", comment), maxsplit=1)
        title, *rest = re.split(r"\.\s|\n\s*\n", prose.strip(), maxsplit=1)
        if description := _description(title, "".join(rest)):
            yield Pair(description, path, definition.qualified, code[:_MAX_CODE_CHARS])


def _comment_above(lines: list[str], row: int) -> str:
    """Return the comment that ends above a row or its annotations, without comment marks."""
    while row and _ANNOTATION.match(lines[row - 1]):
        row -= 1
    end = row
    if row and lines[row - 1].strip() == '"""':  # Elixir's `@doc`, whose inner lines have no mark.
        row = next((above for above in reversed(range(row - 1)) if '"""' in lines[above]), 0)
        return "\n".join(lines[row + 1 : end])
    while row and _COMMENT_MARK.match(lines[row - 1]):
        row -= 1
    return "\n".join(_COMMENT_MARK.sub("", line, count=1) for line in lines[row:end])


# Commits


def commit_pairs(clone: Path) -> Iterator[Pair]:
    """Yield the message of each small commit, newest first, with its largest hunk as it was before."""
    commits = {}
    options = ["--no-merges", "--no-renames", "--name-only", f"--max-count={_MAX_COMMITS}"]
    for entry in _git(clone, "log", *options, "--format=%x00%H%x01%B%x01").split("\0")[1:]:
        commit, _, rest = entry.partition("\1")
        message, _, listing = rest.rpartition("\1")
        title, _, body = _COMMIT_NOISE.sub("", message).strip().partition("\n")
        paths = listing.split()
        is_small = len(paths) <= 3 * _MAX_FILES_IN_COMMIT
        if is_small and 0 < sum(map(_is_own_source, paths)) <= _MAX_FILES_IN_COMMIT:
            commits[commit] = _description(title, body)
    chosen = [commit for commit, description in commits.items() if description][:_MAX_COMMIT_PAIRS]
    options = ["--stdin", "--patch", "--no-prefix", "--diff-filter=M", f"--unified={_CONTEXT_LINES}"]
    patterns = [f"*.{extension}" for extension in _DIFF_DRIVERS]
    output = _git(clone, "diff-tree", *options, "--format=%x00%H", "--", *patterns, lines=chosen)
    for entry in output.split("\0")[1:]:
        commit, _, patch = entry.partition("\n")
        if commit in commits and (hunks := list(_hunks(patch))):
            _, path, name, code = max(hunks)
            yield Pair(commits[commit], path, name, code[:_MAX_CODE_CHARS])


def _hunks(patch: str) -> Iterator[tuple[int, str, str, str]]:
    """Yield each hunk's number of changed lines, path, enclosing definition and old text."""
    for file in patch.split("\ndiff --git ")[1:]:
        path, _, _ = file.partition(" ")
        for hunk in file.split("\n@@ ")[1:] if _is_own_source(path) else ():
            header, *lines = hunk.split("\n")
            name = _DEFINED_NAME.search(header)
            old_text = "\n".join(line[1:] for line in lines if not line.startswith("+"))
            changed = sum(line.startswith(("+", "-")) for line in lines)
            yield changed, path, name[1] or name[2] if name else "", old_text


def _git(clone: Path, *arguments: str, lines: list[str] | None = None) -> str:
    """Return git's output. It stops at a file that the clone lacks, and what came before is still of use."""
    with NamedTemporaryFile("w") as attributes:
        attributes.writelines(f"*.{extension} diff={driver}\n" for extension, driver in _DIFF_DRIVERS.items())
        attributes.flush()
        settings = [f"core.attributesFile={attributes.name}", f"diff.script.xfuncname={_SCRIPT_DEFINITION}"]
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
        stdin = "".join(f"{line}\n" for line in lines or ()).encode()
        return subprocess.run(command, cwd=clone, input=stdin, stdout=subprocess.PIPE).stdout.decode(
            errors="replace"
        )
