"""The repository overview in the system prompt: working directory, git state, test commands and layout.

Every name in it comes from the repository and is untrusted, so each is masked, shortened and quoted.
"""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Sequence

from agent import prompts
from agent.context.runners import Runner, find_runners
from agent.conversation.messages import Mask
from agent.workspace.workspace import Workspace
from indexer.common.file_types import detect_language
from indexer.common.git.status import GitState, read_git_state
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.text import byte_size, pluralize

MAX_OVERVIEW_BYTES = 850  # Under 300 tokens.

_CHANGED_FILES_BYTES = 100
_TEST_COMMANDS_BYTES = 260
_TEST_FOLDERS_BYTES = 50  # Per command.
_MAX_NAME_BYTES = 70
_AND_MORE_BYTES = 16  # Reserved for " and 12,345 more".
_MAX_ROOT_FILES = 8
_PLAIN_NAME = re.compile(r"[\w.@+/-]+")
_NOT_CODE = {"text", "markdown", "rst", "json", "yaml", "toml", "xml", "ini"}


def repository_overview(workspace: Workspace, folder: str) -> str:
    """Describe the repository in a few lines, for a user in `folder`. This runs none of the repository's code."""
    paths = [path for path in workspace.tree.files if not is_credential_file(path)]
    mask = workspace.secrets.mask
    lines = [
        prompts.OVERVIEW_HEADING,
        describe_location(folder, mask),
        f"Git: {_describe_git(read_git_state(workspace.root), mask)}",
        f"Tests: {_describe_tests(find_runners(workspace.files, paths, folder), mask)}",
    ]
    remaining = MAX_OVERVIEW_BYTES - byte_size("\n".join([*lines, "Layout: ."]))
    lines.append(f"Layout: {_describe_layout(paths, remaining, mask) or 'no files'}.")
    return "\n".join(lines)


def describe_location(folder: str, mask: Mask) -> str:
    return f"The user is in {_folder_name(folder, mask)}."


def _folder_name(folder: str, mask: Mask) -> str:
    return _safe_name(f"{folder}/", mask) if folder else "the root"


def _safe_name(name: str, mask: Mask) -> str:
    """Mask and shorten a name, and quote it if needed, so that it cannot be mistaken for mc's own text."""
    name = mask(name)
    safe = _quote(name)
    kept = _MAX_NAME_BYTES // 2
    while byte_size(safe) > _MAX_NAME_BYTES:
        kept -= 2
        safe = _quote(f"{name[:kept]}...{name[-kept:]}")
    return safe


def _quote(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else json.dumps(name, ensure_ascii=not name.isprintable())


def _describe_git(state: GitState | None, mask: Mask) -> str:
    if state is None:
        return "not a repository."
    facts = [f"branch {_safe_name(state.branch, mask)}" if state.branch else f"detached at {state.commit}"]
    if not state.commit:
        facts.append("no commits yet")
    if state.operation:
        facts.append(f"a {state.operation} is in progress")
    if state.changes is not None:
        changes = {kind: paths for kind, paths in state.changes.items() if paths}
        for kind, paths in changes.items():
            limit = _CHANGED_FILES_BYTES // len(changes)
            listed = _join_within([_safe_name(path, mask) for path in paths[:limit]], limit, total=len(paths))
            facts.append(f"{kind} {listed}" if listed else pluralize(len(paths), f"{kind} file"))
        if not changes:
            facts.append("clean")
    return f"{'; '.join(facts)}."


def _describe_tests(runners: list[Runner], mask: Mask) -> str:
    by_command = defaultdict(list)
    for runner in runners:
        by_command[runner.command].append(runner)
    with_folders = any(runner.folder for runner in runners)
    entries = [_describe_command(group, with_folders, mask) for group in by_command.values()]
    return f"{_join_within(entries, _TEST_COMMANDS_BYTES, separator='; ') or 'no command found'}."


def _describe_command(runners: list[Runner], with_folders: bool, mask: Mask) -> str:
    """Describe the command that these runners share, and the folders in which it runs."""
    _, command, fallback_command, script = runners[0]
    text = f"`{command}`"
    if with_folders:
        folders = [_folder_name(runner.folder, mask) for runner in runners]
        text += f" in {_join_within(folders, _TEST_FOLDERS_BYTES) or folders[0]}"
    remarks = []
    if script and len(runners) == 1:
        remarks.append(f"runs {_safe_name(script, mask)}")
    if missing := _missing_program(command):
        advice = "" if _missing_program(fallback_command) else f", so try `{fallback_command}`"
        remarks.append(f"{missing} is not installed{advice}")
    return f"{text} ({'; '.join(remarks)})" if remarks else text


def _missing_program(command: str) -> str:
    program, _, _ = command.partition(" ")
    return "" if "/" in program or shutil.which(program) else program


def _describe_layout(paths: Collection[str], limit: int, mask: Mask) -> str:
    """List the top-level folders, largest first, and then the top-level files, code first."""
    by_top = defaultdict(list)
    for path in paths:
        if not path.startswith("."):
            top, slash, _ = path.partition("/")
            by_top[top + slash].append(path)
    folders = sorted((top for top in by_top if top.endswith("/")), key=lambda top: (-len(by_top[top]), top))
    files = sorted(by_top.keys() - set(folders), key=lambda path: (detect_language(path) in _NOT_CODE, path))
    entries = []
    for top in folders:
        deepest = os.path.commonpath([os.path.dirname(path) for path in by_top[top]])  # Such as `src/flask`.
        entries.append(f"{_folder_name(deepest, mask)} ({pluralize(len(by_top[top]), 'file')})")
    entries += [_safe_name(file, mask) for file in files[:_MAX_ROOT_FILES]]
    return _join_within(entries, limit, total=len(by_top))


def _join_within(items: Sequence[str], limit: int, separator: str = ", ", total: int = 0) -> str:
    """Join the first items that fit in `limit` bytes, and count the rest. Return "" if none fits."""
    total = total or len(items)
    if total == len(items) and byte_size(separator.join(items)) <= limit:
        return separator.join(items)
    kept: list[str] = []
    for item in items:
        if byte_size(separator.join([*kept, item])) > limit - _AND_MORE_BYTES:
            break
        kept.append(item)
    return f"{separator.join(kept)} and {total - len(kept):,} more" if kept else ""
