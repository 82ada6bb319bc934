"""The change to review: each file's two versions, decoded and masked as a model may see them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from agent.conversation.quotes import Cells
from agent.errors import ToolError
from agent.review.renames import find_renames
from agent.tasks import run_in_daemon_thread
from agent.workspace.files import Files
from agent.workspace.workspace import Workspace
from indexer.common.file_types import is_notebook
from indexer.common.secrets.masking import MASK
from indexer.files import versions as versions_module
from indexer.files.versions import FileVersion, FileVersions


@dataclass(frozen=True, eq=False)
class ChangedFile:
    path: str
    before: Cells | None  # None for a new file.
    after: Cells | None  # None for a deleted one.
    mode_change: str = ""
    renamed_from: str = ""

    @property
    def heading(self) -> str:
        if self.after is None:
            what = "deleted"
        elif self.renamed_from:
            what = f"renamed from {self.renamed_from}"
        else:
            what = "new" if self.before is None else "modified"
        return f"{self.path} ({', '.join(filter(None, [what, self.mode_change]))})"


class Change(NamedTuple):
    files: list[ChangedFile]
    skipped: dict[str, str]  # Why each of the other changed files is not sent.


async def read_change(workspace: Workspace, base: str, max_file_size: int) -> Change:
    versions = await run_in_daemon_thread(
        lambda: versions_module.read_versions(workspace.root, base, max_file_size)
    )
    for secret in versions.secrets:
        workspace.secrets.add_key(secret)
    await workspace.secrets.refresh()
    return await run_in_daemon_thread(lambda: _as_shown(versions, workspace.files))


def _as_shown(versions: FileVersions, files: Files) -> Change:
    changed = []
    skipped = dict(versions.left_out)
    for version in versions.files:
        try:
            file = _decoded(version, files)
        except ToolError:
            skipped[version.path] = "it is not text"
            continue
        if file.before != file.after or file.mode_change:
            changed.append(file)
        else:
            skipped[file.path] = _why_alike(file)
    return Change(_with_renames(changed), dict(sorted(skipped.items())))


def _decoded(version: FileVersion, files: Files) -> ChangedFile:
    """Each version is masked whole, since a few lines out of a private key do not look like one."""
    path, before, after, mode_change = version
    return ChangedFile(
        path,
        None if before is None else files.view_of_bytes(path, before).cells,
        None if after is None else files.view_of_bytes(path, after).cells,
        mode_change,
    )


def _why_alike(file: ChangedFile) -> str:
    """What differs in a file whose versions read the same."""
    if is_notebook(file.path):
        return "only its outputs or metadata changed"
    if any(MASK in line for lines in (file.after or {}).values() for line in lines):
        return "only a masked secret, its line endings or its encoding changed"
    return "only its line endings or its encoding changed"


def _with_renames(files: list[ChangedFile]) -> list[ChangedFile]:
    deleted = {file.path: file.before for file in files if file.before and file.after is None}
    added = {file.path: file.after for file in files if file.after and file.before is None}
    renames = find_renames(deleted, added)
    moved = set(renames.values())
    return [
        replace(file, before=deleted[old], renamed_from=old) if (old := renames.get(file.path)) else file
        for file in files
        if file.path not in moved
    ]
