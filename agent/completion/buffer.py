"""An editor's buffer, and the rules for what of it may be sent to a model."""

import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from indexer.common.file_types import detect_language
from indexer.common.git.process import try_git
from indexer.common.paths import find_work_tree, parents
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.secrets.masking import MIN_SECRET_LENGTH, Masker, apply_masks
from indexer.files.tree import IGNORE_FILES, WorkingTree

_AUTO_CLOSED = re.compile(r"""[)\]}"'`]*""")  # What an editor inserts after the cursor for a typed opener.


@dataclass(frozen=True)
class EditorBuffer:
    path: str  # An untitled buffer has a made-up name, with its language's extension.
    before: str
    after: str
    is_untitled: bool = False

    @property
    def language(self) -> str:
        return detect_language(self.path, self.before)

    def typed_since(self, earlier: "EditorBuffer") -> str | None:
        """Return what was typed at the cursor, or None if anything else has changed."""
        keeps_text = self.before.startswith(earlier.before) and self.after.endswith(earlier.after)
        if self.path != earlier.path or not keeps_text:
            return None
        typed = self.before.removeprefix(earlier.before)
        added = self.after.removesuffix(earlier.after)
        return typed if not added or (typed and _AUTO_CLOSED.fullmatch(added)) else None

    def masked(self, masker: Masker) -> "EditorBuffer | None":
        """Return a copy with secrets masked, or None if the cursor is inside a secret."""
        cursor = len(self.before)
        spans = masker.find(self.before + self.after)  # Half of a secret would not be recognised.
        if any(start < cursor <= end for start, end in spans) or self._is_typing_secret(masker):
            return None
        spans_after = [(start - cursor, end - cursor) for start, end in spans if start >= cursor]
        before = apply_masks(self.before, [(start, end) for start, end in spans if end < cursor])
        return replace(self, before=before, after=apply_masks(self.after, spans_after))

    def _is_typing_secret(self, masker: Masker) -> bool:
        """Return whether the text before the cursor ends with the start of a known secret."""
        for value in (secret.value for secret in masker.secrets if not secret.prefix):
            start = self.before.rfind(value[:MIN_SECRET_LENGTH], -len(value))
            if start >= 0 and value.startswith(self.before[start:]):
                return True
        return False


def sendable_path(tree: WorkingTree, file: str) -> str | None:
    """Return the path from the root if the index lists the file, or would once it is saved.

    Credential files, ignored files and files outside the root give None. A symlink counts as its target.
    """
    real = Path(os.path.realpath(file))
    if is_credential_file(file) or is_credential_file(str(real)) or tree.root not in real.parents:
        return None
    path = real.relative_to(tree.root).as_posix()
    is_listed = path in tree.files or (not os.path.lexists(real) and _would_be_listed(tree.root, path))
    return path if is_listed else None


def _would_be_listed(root: Path, path: str) -> bool:
    """Test an unsaved path by creating it in a temporary tree with copies of the ignore files above it."""
    nearest = next(root / folder for folder in parents(path) if (root / folder).is_dir())
    relative = f"./{(root / path).relative_to(nearest)}"
    if try_git(nearest, "check-ignore", "--", relative):  # Git has rules outside the tree too.
        return False
    top = find_work_tree(root)
    path = (root / path).relative_to(top).as_posix()
    with TemporaryDirectory() as folder:
        copy = Path(folder).resolve()
        (copy / path).parent.mkdir(parents=True, exist_ok=True)
        (copy / path).touch()
        for ignore_file in (Path(parent, name) for parent in parents(path) for name in IGNORE_FILES):
            if (top / ignore_file).is_file():
                shutil.copyfile(top / ignore_file, copy / ignore_file)
        tree = WorkingTree(copy)
        tree.refresh()
        return path in tree.files
