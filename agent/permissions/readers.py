"""Recognises command lines that only read, and confines them so that they need no approval.

Each command of a line gets a read-only sandbox of its own, because git must see files that others must not.
"""

import glob
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from agent.execution.sandbox.excluded import ExcludedPaths
from agent.execution.sandbox.git import git_folders
from agent.execution.sandbox.sandbox import NoSandboxError, Sandbox
from agent.permissions.command import ShellCommand
from agent.permissions.git_readers import NotAReaderError, confine_git
from agent.permissions.parser import LiteralCommand, parse_chain
from indexer.common.environment import find_program, without_repository_paths
from indexer.common.errors import McError
from indexer.common.paths import real_path
from indexer.files.tree import WorkingTree

# Each program, with its options that write, run a program, follow links, take paths from a file, or never end.
_READERS = {
    **dict.fromkeys(("cat", "cut", "echo", "head", "nl", "pwd", "stat", "tr", "true"), ""),
    **dict.fromkeys(("find", "sed", "uniq"), ""),  # See `_only_reads`.
    "du": "-L --dereference --files0-from",
    "grep": "-R -S --dereference-recursive",
    "ls": "-L --dereference",
    "rg": "-L --follow -z --search-zip --pre --hostname-bin",
    "sort": "-o --output -T --temporary-directory --compress-program --files0-from",
    "tail": "-f -F --follow",
    "tree": "-o -l -R",
    "wc": "--files0-from",
}
_FOLDER_READERS = {"du", "find", "ls", "rg", "tree"}  # They read their working directory if given no path.
_FIND_ACTION = re.compile(r"-(exec|ok|delete|fprint|fls|follow|files0-from)")
_SED_PRINT = re.compile(r"((\d+|\$)(,(\+?\d+|\$))?p;? ?)+")
# Others, such as BASH_ENV and RIPGREP_CONFIG_PATH, can make a reader run a program.
_KEPT_VARIABLE = re.compile(r"PATH|HOME|TZ|LANG|LC_\w+|XDG_CONFIG_HOME|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)")
_MAX_SCRIPT_BYTES = 120_000  # Linux limits one argument to 128 kB. This is about 1,000 paths to hide.


class Readers:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._excluded = ExcludedPaths(root)

    def script(self, line: str, folder: Path) -> str | None:
        """Return a script that runs `line` confined, or None if the line needs approval."""
        try:
            script = " ".join(self._confine_chain(parse_chain(line), folder))
        except (NotAReaderError, McError, OSError):
            return None
        return script if 0 < len(os.fsencode(script)) <= _MAX_SCRIPT_BYTES else None

    def close(self) -> None:
        if sandbox := vars(self).get("_sandbox"):
            sandbox.close()

    @cached_property
    def _sandbox(self) -> Sandbox | None:
        try:
            return Sandbox(WorkingTree(self._root), is_read_only=True)
        except NoSandboxError:
            return None

    def _confine_chain(self, chain: list[LiteralCommand | str], folder: Path) -> Iterator[str]:
        """Yield the script's parts. Only the operators and redirections are run outside a sandbox."""
        if not all(isinstance(part, str) or part.words[0] in ("cd", "git", *_READERS) for part in chain):
            raise NotAReaderError
        for position, part in enumerate(chain):
            if isinstance(part, str):
                yield part
            elif part.words[0] == "cd":
                neighbours = chain[max(position - 1, 0) : position + 2]
                # The folder is chosen in advance, so no later command may depend on whether `cd` ran.
                may_be_skipped = chain[position - 1 : position] == ["&&"] and {";", "||"}.intersection(
                    chain[position:]
                )
                if len(part.words) != 2 or may_be_skipped or {"|", "|&", "||"}.intersection(neighbours):
                    raise NotAReaderError
                folder = self._enter(folder, part.words[1])
                yield ":"
            elif part.words[0] == "git":
                yield self._confine_git(part.words[1:], folder)
            else:
                yield self._confine_file_reader(ShellCommand(part.words, folder), part.text)

    def _confine_file_reader(self, command: ShellCommand, text: str) -> str:
        if not _only_reads(command):
            raise NotAReaderError
        named = {path for word in command.arguments for path in self._named_paths(command, word)}
        is_recursive = command.program in _FOLDER_READERS or (
            command.program == "grep" and command.has_option("-r", "--recursive", "-d", "--directories")
        )
        # A glob may go through a link in any folder.
        has_glob = named and any(word != glob.escape(word) for word in command.arguments)
        if is_recursive or has_glob or command.folder != self._root:
            named.add(command.folder)
        outside = [folder for folder in self._git_folders if not folder.is_relative_to(self._root)]
        hidden = [*outside, *self._excluded.find(named)]
        words = [self._find("bash"), "--norc", "-c", text]  # A shell in the sandbox expands the globs.
        self._find(command.program)
        return self._wrap(words, command.folder, {}, hidden=hidden)

    def _confine_git(self, words: tuple[str, ...], folder: Path) -> str:
        while words[:1] in (("-C",), ("--no-pager",), ("-P",)) and len(words) > 1:
            folder = self._enter(folder, words[1]) if words[0] == "-C" else folder
            words = words[2 if words[0] == "-C" else 1 :]
        if not (words and self._git_folders and self._sandbox):
            raise NotAReaderError
        command = ShellCommand(words, folder)
        for word in command.operands:
            if os.path.lexists(command.path(word)):
                self._resolve(command.path(word))
        arguments, variables, config_files = confine_git(command, self._excluded)
        return self._wrap([self._find("git"), *arguments], folder, variables, readable=config_files)

    @cached_property
    def _git_folders(self) -> list[Path]:
        return list(map(real_path, git_folders(self._root)))

    def _named_paths(self, command: ShellCommand, word: str) -> list[Path]:
        """Return the existing paths that a word may name. One that names nothing may be a pattern, as `/api` is."""
        values = [word.partition("=")[2], word[2:]] if word.startswith("-") else []
        literal = [command.path(word), *filter(os.path.isfile, map(command.path, values))]
        paths = [path for path in literal if os.path.lexists(path)]
        names = glob.iglob(os.path.expanduser(word), root_dir=command.folder)
        matches = [self._resolve(command.folder / name) for name in names]
        # A search may skip what its glob matches. `wc -l *` would give a wrong count.
        required = paths if command.program in ("grep", *_FOLDER_READERS) else paths + matches
        if self._excluded.among([*required, *map(real_path, required)]):
            raise NotAReaderError
        return [*paths, *map(self._resolve, paths), *matches]

    def _resolve(self, path: Path) -> Path:
        if not (target := real_path(path)).is_relative_to(self._root):
            raise NotAReaderError
        return target

    def _enter(self, folder: Path, name: str) -> Path:
        target = self._resolve(folder / os.path.expanduser(name))
        if not target.is_dir() or target in self._excluded:
            raise NotAReaderError
        return target

    def _find(self, name: str) -> str:
        if not (program := find_program(name, self._root)):
            raise NotAReaderError
        return program

    def _wrap(
        self,
        words: list[str],
        folder: Path,
        variables: Mapping[str, str],
        hidden: Sequence[Path] = (),
        readable: Sequence[Path] = (),
    ) -> str:
        if self._sandbox is None or folder in self._excluded:
            raise NotAReaderError
        inherited = without_repository_paths(os.environ, self._root)
        kept = {name: value for name, value in inherited.items() if _KEPT_VARIABLE.fullmatch(name)}
        assignments = [f"{name}={value}" for name, value in {**kept, **variables}.items()]
        isolated = self._sandbox.isolate(words, folder, hidden, readable)
        return shlex.join(["/usr/bin/env", "-i", *assignments, *isolated])


def _only_reads(command: ShellCommand) -> bool:
    match command.program:
        case "find":
            return "-L" not in command.arguments and not any(map(_FIND_ACTION.match, command.arguments))
        case "sed":  # Its language can write and run programs, so only `sed -n 10,20p` counts.
            script, *files = command.arguments[1:] or ("",)
            is_print = command.arguments[:1] == ("-n",) and _SED_PRINT.fullmatch(script)
            return bool(is_print) and not any(word.startswith("-") for word in files)
        case "uniq":  # It writes to its second operand.
            return len(command.operands) < 2
    return not command.has_option(*_READERS[command.program].split())
