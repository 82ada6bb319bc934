"""Reads the diff to review: both versions of each changed file, decoded and masked, with renames detected."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from agent.conversation.quotes import Cells
from agent.errors import ToolError
from agent.tasks import run_in_daemon_thread
from agent.workspace.files import Files
from agent.workspace.workspace import Workspace
from indexer.common.file_types import is_notebook
from indexer.common.secrets.masking import MASK, Secret
from indexer.files.versions import FileVersions, read_versions

_MIN_RENAME_SIMILARITY = 0.5  # As in git.
_MAX_RENAME_CANDIDATES = 50  # A line that is in more files, such as `}`, only slows the search.


@dataclass(frozen=True, eq=False)
class ReviewFile:
    path: str
    before: Cells | None  # None for a new file.
    after: Cells | None  # None for a deleted one.
    mode_change: str = ""
    renamed_from: str = ""

    @property
    def heading(self) -> str:
        if self.after is None:
            status = "deleted"
        elif self.renamed_from:
            status = f"renamed from {self.renamed_from}"
        else:
            status = "new" if self.before is None else "modified"
        return f"{self.path} ({', '.join(filter(None, [status, self.mode_change]))})"


class ReviewDiff(NamedTuple):
    files: list[ReviewFile]
    skipped: dict[str, str]  # The other changed files, each with the reason why it is not sent.
    unreadable: dict[str, str]  # Like `skipped`, but not on purpose, so the review is incomplete.


async def read_diff(workspace: Workspace, base: str, max_file_size: int) -> ReviewDiff:
    versions = await run_in_daemon_thread(read_versions, workspace.root, base, max_file_size)
    workspace.secrets.add(map(Secret, versions.secrets))
    await workspace.secrets.refresh()
    return await run_in_daemon_thread(_decode_files, versions, workspace.files)


def _decode_files(versions: FileVersions, files: Files) -> ReviewDiff:
    """Decode and mask both versions in full, because a few lines of a private key are not recognized as one."""
    changed = []
    skipped = dict(versions.skipped)
    for path, old_data, new_data, mode_change in versions.files:
        try:
            before = None if old_data is None else files.view_of_bytes(path, old_data).cells
            after = None if new_data is None else files.view_of_bytes(path, new_data).cells
        except ToolError:
            skipped[path] = "it is not text"
            continue
        if before != after or mode_change:
            changed.append(ReviewFile(path, before, after, mode_change))
        else:
            skipped[path] = _skip_reason(path, after or {})
    return ReviewDiff(_merge_renames(changed), dict(sorted(skipped.items())), versions.unreadable)


def _merge_renames(files: list[ReviewFile]) -> list[ReviewFile]:
    deleted = {file.path: file.before for file in files if file.before and file.after is None}
    added = {file.path: file.after for file in files if file.after and file.before is None}
    renames = find_renames(deleted, added)
    moved = set(renames.values())
    return [
        replace(file, before=deleted[old], renamed_from=old) if (old := renames.get(file.path)) else file
        for file in files
        if file.path not in moved
    ]


def _skip_reason(path: str, cells: Cells) -> str:
    """Explain what changed in a file whose two versions are the same after decoding."""
    if is_notebook(path):
        return "only its outputs or metadata changed"
    if any(MASK in line for lines in cells.values() for line in lines):
        return "only a masked secret, its line endings or its encoding changed"
    return "only its line endings or its encoding changed"


def find_renames(deleted: Mapping[str, Cells], added: Mapping[str, Cells]) -> dict[str, str]:
    """Map each added file that closely resembles a deleted file to the path of that file."""
    old_lines = {path: _distinct_lines(cells) for path, cells in deleted.items()}
    paths_by_line = defaultdict(list)
    for path, lines in old_lines.items():
        for line in lines:
            paths_by_line[line].append(path)
    candidates = []
    for path, cells in added.items():
        lines = _distinct_lines(cells)
        rare_lines = (line for line in lines if len(paths_by_line[line]) <= _MAX_RENAME_CANDIDATES)
        shared_lines = Counter(old_path for line in rare_lines for old_path in paths_by_line[line])
        for old_path, _ in shared_lines.most_common(_MAX_RENAME_CANDIDATES):
            similarity = len(lines & old_lines[old_path]) / max(len(lines), len(old_lines[old_path]))
            if similarity >= _MIN_RENAME_SIMILARITY:
                candidates.append((-similarity, path, old_path))
    renames: dict[str, str] = {}
    for _, path, old_path in sorted(candidates):
        if path not in renames and old_path in old_lines:
            renames[path] = old_path
            del old_lines[old_path]
    return renames


def _distinct_lines(cells: Cells) -> set[str]:
    return {line for lines in cells.values() for line in lines if line.strip()}
