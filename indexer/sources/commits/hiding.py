"""What of a history must not be stored: closed and `.mcignore`d files, and the secrets that they held."""

import os
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from posixpath import basename, dirname

from indexer.common.errors import McError
from indexer.common.git.process import run_git
from indexer.common.paths import parents
from indexer.common.secrets.credential_files import has_secret_values, is_credential_file
from indexer.common.secrets.masking import Secret, parse_file_secrets
from indexer.common.text import decode
from indexer.sources.commits.log import Change, read_blobs

History = Mapping[str, list[Change]]  # Newest first.
_RULES = ".mcignore"


def hidden_paths(root: Path, history: History) -> dict[str, list[str]]:
    """For each commit, the paths to leave out. A file that was moved to such a path is hidden before that too."""
    changes = [change for own in history.values() for change in own]
    paths = {path for change in changes for path in (change.old_path, change.path)}
    hidden = set(filter(is_credential_file, paths)) | _ignored(paths, _rules(root, paths, changes))
    by_commit = {}
    for commit, own in history.items():
        hidden.update([change.old_path for change in own if change.path in hidden])
        by_commit[commit] = [change.path for change in own if hidden & {change.old_path, change.path}]
    return by_commit


def former_secrets(root: Path, history: History) -> list[Secret]:
    """The values in credential files that were ever committed. Other files and messages may repeat them."""
    names = {
        blob: basename(path)
        for own in history.values()
        for change in own
        for path, blob in ((change.old_path, change.old_blob), (change.path, change.blob))
        if has_secret_values(basename(path))
    }
    blobs = read_blobs(root, names)
    return [secret for blob, data in blobs.items() for secret in parse_file_secrets(names[blob], data)]


def _rules(root: Path, paths: Collection[str], changes: list[Change]) -> dict[str, bytes]:
    """Each folder's `.mcignore`. A folder that is gone keeps the last one that it had."""
    former = {
        dirname(change.old_path): change.old_blob if change.status in "DR" else change.blob
        for change in reversed(changes)
        if basename(change.old_path) == _RULES and not os.path.isdir(root / dirname(change.old_path))
    }
    blobs = read_blobs(root, former.values())
    rules = {folder: blobs[blob] for folder, blob in former.items() if blob in blobs}
    for folder in {parent for path in paths for parent in parents(path)}:
        if os.path.isfile(root / folder / _RULES):
            rules[folder] = (root / folder / _RULES).read_bytes()
    return rules


def _ignored(paths: Collection[str], rules: dict[str, bytes]) -> set[str]:
    """git matches the rules, in a scratch repository that has nothing else. It needs no file to exist."""
    if not rules:
        return set()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run_git(scratch, ["init", "--quiet", "--template="])
        for folder, data in rules.items():
            leads_out = folder.startswith("/") or ".." in folder.split("/")  # A commit can hold any path.
            if not leads_out:
                (scratch / folder).mkdir(parents=True, exist_ok=True)
                (scratch / folder / ".gitignore").write_text(decode(data).text, "utf-8")
        check = ["-c", f"core.excludesFile={os.devnull}", "check-ignore", "--no-index", "--stdin", "-z"]
        done = run_git(scratch, check, ["".join(f"./{path}\0" for path in paths) + "./"])
    if done.returncode > 1:
        raise McError(f"git could not apply `.mcignore` to the history: {os.fsdecode(done.stderr).strip()}")
    return {path.removeprefix("./") for path in os.fsdecode(done.stdout).split("\0")}
