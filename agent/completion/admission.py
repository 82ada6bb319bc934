"""Which buffers may be sent to a model: those whose files the index lists, or would list once they are saved."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from indexer.common.git.process import git_output
from indexer.common.paths import parents
from indexer.common.secrets.credential_files import is_credential_file
from indexer.files.tree import WorkingTree

_RULE_FILES = (".gitignore", ".mcignore")


def admitted_path(tree: WorkingTree, file: str) -> str | None:
    """The file's path from the root, or None if it is closed, ignored or outside. A link counts as its target."""
    real = Path(os.path.realpath(file))
    if is_credential_file(file) or is_credential_file(str(real)) or tree.root not in real.parents:
        return None
    path = real.relative_to(tree.root).as_posix()
    is_listed = path in tree.files or (not os.path.lexists(real) and _would_be_listed(tree.root, path))
    return path if is_listed else None


def _would_be_listed(root: Path, path: str) -> bool:
    """Only a file that exists can be listed, so this tries it in a copy of the rules on its way."""
    nearest = next(root / folder for folder in parents(path) if (root / folder).is_dir())
    from_there = f"./{(root / path).relative_to(nearest)}"
    if git_output(nearest, ["check-ignore", "--", from_there]):  # Git has rules outside the tree too.
        return False
    with TemporaryDirectory() as folder:
        copy = Path(folder).resolve()
        (copy / path).parent.mkdir(parents=True, exist_ok=True)
        (copy / path).touch()
        for rules in (Path(parent, name) for parent in parents(path) for name in _RULE_FILES):
            if (root / rules).is_file():
                shutil.copyfile(root / rules, copy / rules)
        tree = WorkingTree(copy)
        tree.refresh()
        return path in tree.files
