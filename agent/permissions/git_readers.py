"""The git commands that only read, and how to run one so that it starts no program and prints no excluded file.

A sandbox cannot hide a file's history, and hiding the file would make git report it as changed. So git sees
the whole work tree, its options come from a fixed list, and what it would print is checked first.
"""

import os
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from agent.execution.sandbox.excluded import ExcludedPaths
from agent.permissions.command import ShellCommand
from indexer.common.git.process import as_lines, git, run_git, split_nul, try_git_line
from indexer.common.paths import real_path

_FORMAT = r"--oneline|--graph|--(pretty|format)(=.*)?"
_REFS = r"--(all|branches|tags|remotes|(no-)?(color|merged|contains|decorate|abbrev)|sort|points-at)(=.*)?"
_COUNT = r"-\d+|-n\d*|--(max-count|skip)(=.*)?"
_PICKAXE = r"-[SG].*"  # Selects commits by the text of their patches.
_COMMITS = (
    rf"{_FORMAT}|{_REFS}|{_COUNT}|-[iEF]|--(no-)?merges|--(date|topo)-order|--(since|until"
    r"|after|before|author|committer|grep|date|reverse|first-parent|follow|abbrev-commit|left-right)(=.*)?"
)
_SUMMARY = r"-s|--(no-patch|(short|num)?stat|name-only|name-status|summary|quiet)(=.*)?"
_COMPARISON = (
    r"-[wbR]|-M\d*%?|--(cached|staged|merge-base|exit-code|no-renames|no-ext-diff|no-textconv)"
    r"|--(diff-filter|find-renames|ignore-(all-space|space-change|blank-lines))(=.*)?"
)
_PATCH = r"-[puW]|-U\d*|--(patch|check|unified|function-context|word-diff|color-words)(=.*)?"
_OUTPUT = f"{_FORMAT}|{_SUMMARY}|{_PATCH}|--exit-code"
_TAKES_VALUE = r"-[nSG]|--(max-count|skip|since|until|after|before|author|committer|grep|date|diff-filter)"
_DIFF = f"{_COMMITS}|{_SUMMARY}|{_COMPARISON}|{_PATCH}"
# For each subcommand, a regex of its permitted options.
_OPTIONS = {
    "blame": r"-L.*|-[wselt]+|--(date|porcelain|line-porcelain)(=.*)?",
    "branch": rf"{_REFS}|-[arvl]+|--(list|show-current|verbose|format=.*)",
    "diff": _DIFF,
    "grep": r"-[niIwlLcEFPvhHo]*(e|[ABC]\d*)?|--(line-number|ignore-case|count|name-only|heading|no-color)",
    "log": f"{_DIFF}|{_PICKAXE}",
    "ls-files": r"-[cdmos]+|--(cached|deleted|modified|others|stage|exclude-standard)",
    "merge-base": r"--(all|is-ancestor)",
    "rev-list": f"{_COMMITS}|--count",
    "rev-parse": r"--(abbrev-ref|short|verify|show-toplevel|show-prefix|is-inside-work-tree)(=.*)?",
    "shortlog": f"{_COMMITS}|-[sne]+",
    "show": _DIFF,
    "status": r"-[sb]+|-s?u(no|normal|all)?|--(short|branch|long|porcelain|untracked-files|ignored)(=.*)?",
    "tag": rf"{_REFS}|-l|-n\d*|--list",
}
_LISTING_OPTIONS = ("-l", "--list", "--contains", "--merged", "--no-merged", "--points-at")
_DIFF_COMMANDS = ("diff", "log", "show")
_OVERRIDES = {
    **dict.fromkeys(("gpg.program", "gpg.openpgp.program", "gpg.ssh.program", "gpg.x509.program"), "false"),
    **dict.fromkeys(("core.fsmonitor", "log.showSignature", "status.submoduleSummary"), "false"),
    **dict.fromkeys(("diff.relative", "submodule.recurse", "grep.fallbackToNoIndex", "color.ui"), "false"),
    "core.hooksPath": os.devnull,
    "diff.submodule": "short",
}
_FILTER_KEY = re.compile(r"filter\..*\.(clean|smudge|process|required)", re.S)
_GITLINK = re.compile(r"(?<![^\0])160000 \w+ \d\t([^\0]+)")
_BAD_REVISION = re.compile(
    rb"fatal: (ambiguous argument|bad revision|path |invalid object name|your current)"
)
_MAX_CHECKED_COMMITS = 2000


class NotAReaderError(Exception):
    """The command needs approval."""


class ConfinedGit(NamedTuple):
    arguments: list[str]
    variables: dict[str, str]
    config_files: list[Path]  # Without these, git would misjudge line endings and ignored files.


def confine_git(command: ShellCommand, excluded: ExcludedPaths) -> ConfinedGit:
    """Prepare a command whose words start with git's subcommand, or raise `NotAReaderError`."""
    name, *arguments = command.words
    if name in _DIFF_COMMANDS:
        arguments = list(_attach_values(iter(arguments)))
        command = ShellCommand((name, *arguments), command.folder)
    options = [word for word in arguments if word.startswith("-") and word != "--"]  # `--` may be a value.
    if name not in _OPTIONS or _without(_OPTIONS[name], options):
        raise NotAReaderError
    if name in ("branch", "tag") and command.operands and not command.has_option(*_LISTING_OPTIONS):
        raise NotAReaderError  # It would create one.
    top = real_path(Path(git(command.folder, "rev-parse", "--show-toplevel").removesuffix("\n")))
    if name in _DIFF_COMMANDS:
        if excluded.among(_exposed_files(command, top)):
            raise NotAReaderError
        arguments = ["--no-ext-diff", "--no-textconv", *arguments]
    elif name == "blame":
        if excluded.among(real_path(command.folder / word) for word in command.operands):
            raise NotAReaderError
        arguments.insert(0, "--no-textconv")
    elif name == "grep":
        arguments += _grep_exclusions(command, top, excluded)
    has_submodules = (top / ".gitmodules").exists()
    if name in ("status", "diff") and not has_submodules:
        arguments.insert(0, "--ignore-submodules=dirty")  # git would run in any clone that was added.
    enters_submodules = has_submodules and name in ("status", "diff", "ls-files")
    config = list(_read_config(top, enters_submodules))
    overrides = _OVERRIDES | {key: "" for _, key in config if _FILTER_KEY.fullmatch(key)}
    # A partial clone would fetch with a command that its config can name. Unlike `-c`, variables take any key.
    variables = {"GIT_ALLOW_PROTOCOL": "", "GIT_CONFIG_COUNT": str(len(overrides))}
    for number, (key, value) in enumerate(overrides.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    files = {file for file, _ in config} | {try_git_line(top, "config", "--path", "core.excludesFile")}
    config_files = [Path(file) for file in files if os.path.isabs(file) and os.path.isfile(file)]
    # git before 2.31 would ignore those variables. It rejects `--config-env`, and so runs nothing.
    flags = ["--no-pager", "--no-optional-locks", "--config-env=core.pager=GIT_ALLOW_PROTOCOL"]
    return ConfinedGit([*flags, name, *arguments], variables, config_files)


def _attach_values(words: Iterator[str]) -> Iterator[str]:
    """Turn `--grep x` into `--grep=x`, so that no value can be taken for an option or an operand."""
    for word in words:
        if re.fullmatch(_TAKES_VALUE, word):
            if not (value := next(words, "")):
                raise NotAReaderError
            word += f"={value}" if word.startswith("--") else value
        yield word
        if word == "--":
            yield from words


def _without(pattern: str, words: list[str]) -> list[str]:
    return [word for word in words if not re.fullmatch(pattern, word, re.S)]


def _exposed_files(command: ShellCommand, top: Path) -> list[Path]:
    """Return the files whose text `diff`, `log` or `show` would print or search."""
    name, *arguments = command.words
    if objects := _named_objects(command, ("blob", "tree")):
        if name != "show" or objects != command.operands:
            raise NotAReaderError
        return [_path_of_object(command, word, top) for word in objects]
    options = list(takewhile(lambda word: word != "--", arguments))  # With the revisions.
    paths = arguments[len(options) :]

    def has(pattern: str) -> bool:
        return _without(pattern, options) != options

    if has(_PICKAXE):  # Every commit is checked, or the answer would tell whether the text was found.
        options = _without(f"{_PICKAXE}|{_COUNT}", options)
    elif not has(_PATCH) and (name == "log" or has(_SUMMARY)):
        return []
    elif has("--graph"):  # It changes which commits come first, and would be mixed with the names.
        raise NotAReaderError
    listing = ["-c", "diff.relative=false", name, "--name-status", "-z", "--format=%x00%x01%x00"]
    if name == "log":
        listing.append(f"--max-count={_MAX_CHECKED_COMMITS + 1}")
    probe = run_git(command.folder, *listing, *_without(_OUTPUT, options), *paths)
    # With a bad revision, the command will fail in the same way.
    if probe.returncode and not _BAD_REVISION.match(probe.stderr):
        raise NotAReaderError
    fields = split_nul(os.fsdecode(probe.stdout))
    if fields.count("\1") > _MAX_CHECKED_COMMITS:
        raise NotAReaderError
    return [top / field for field in set(fields)]


def _named_objects(command: ShellCommand, kinds: tuple[str, ...]) -> list[str]:
    """Return the operands, and the ends of ranges, that name an object of one of these kinds."""
    names = [end.lstrip("^") for word in command.operands for end in re.split(r"\.\.\.?(?!/)", word)]
    if any("\n" in name for name in names):
        raise NotAReaderError
    # A tag stands for what it points to. In `HEAD:a.py`, the suffix would be taken for part of the path.
    peeled = as_lines([name if ":" in name else f"{name}^{{}}" for name in names])
    output = git(command.folder, "cat-file", "--batch-check=%(objecttype)", stdin=peeled) if names else ""
    return [name for name, kind in zip(names, output.split("\n"), strict=False) if kind in kinds]


def _path_of_object(command: ShellCommand, word: str, top: Path) -> Path:
    """Return the path in `HEAD:a.py`. A hash, or a path from a subtree, could stand for any file."""
    revision, colon, path = word.partition(":")
    commit = f"{revision}^{{commit}}"
    is_commit = not revision or try_git_line(command.folder, "rev-parse", "--verify", commit)
    if not (colon and is_commit) or ":" in path:
        raise NotAReaderError
    return Path(os.path.normpath((command.folder if path.startswith(("./", "../")) else top) / path))


def _grep_exclusions(command: ShellCommand, top: Path, excluded: ExcludedPaths) -> list[str]:
    """Return the pathspecs that keep `git grep` out of excluded files. It may search only the work tree."""
    if not command.operands or _named_objects(command, ("blob", "tree", "commit")):
        raise NotAReaderError
    tracked = excluded.among(top / name for name in split_nul(git(top, "ls-files", "-z")))
    # The first one may be taken for the pattern.
    return [f":(top,exclude,literal){path.relative_to(top)}" for path in (top / ".git", *tracked)]


def _read_config(top: Path, with_submodules: bool) -> Iterator[tuple[str, str]]:
    """Yield the file and the key of each setting."""
    fields = split_nul(git(top, "config", "--list", "--name-only", "--show-origin", "-z"))
    yield from zip((origin.removeprefix("file:") for origin in fields[::2]), fields[1::2], strict=True)
    for name in _GITLINK.findall(git(top, "ls-files", "--stage", "-z")) if with_submodules else ():
        if (top / name / ".git").exists() and not (top / name).is_symlink():
            yield from _read_config(top / name, with_submodules)
