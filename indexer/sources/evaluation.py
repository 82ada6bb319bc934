"""Searches a past state with later commits' messages, and scores each mode on the files they changed."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from indexer.client import IndexClient
from indexer.common.errors import McError
from indexer.common.git.history import MAX_COMMIT_FILES, CommitSummary, list_commits, summarize_commits
from indexer.common.git.process import git, git_command, git_environment
from indexer.common.roots import embedding_model, forget_root
from indexer.common.secrets.credential_files import is_credential_file
from indexer.protocol import BuildIndex, GetFileStatus, Listener, Mode, Search
from indexer.sources.types import Evaluation


def past_state(root: Path, commits: int) -> str:
    """The commit that many steps back, or halfway back in a short history, so there is code to search."""
    listed = git(root, "rev-list", "--first-parent", f"--max-count={2 * commits}", "HEAD", "--", ".")
    chain = (listed or "").split()
    if len(chain) < 2:
        raise McError(
            f"{root} needs a git history of two commits or more. In a shallow clone, fetch more of it."
        )
    return chain[len(chain) // 2]


def commits_since(root: Path, base: str) -> list[CommitSummary]:
    """The commits that are no part of `base`, whatever was merged since, oldest first."""
    hashes = list_commits(root, "--reverse", f"{base}..HEAD")
    return list(
        summarize_commits(root, hashes, statuses="MD").values()
    )  # A file that one added cannot be found.


def copy_state(root: Path, commit: str, scratch: Path) -> Path:
    """The root as it was, in a new repository that borrows the commit's history."""
    questions = ["--show-prefix", "--show-object-format", "--git-path", "objects", "--git-path", "shallow"]
    answers = git(root, "rev-parse", "--path-format=absolute", *questions) or ""
    prefix, hashing, objects, shallow = answers.splitlines()
    git(scratch, "init", "--template=", f"--object-format={hashing}")
    (scratch / ".git/objects/info/alternates").write_bytes(os.fsencode(objects))
    if os.path.exists(shallow):
        shutil.copy(shallow, scratch / ".git")
    git(scratch, "update-ref", "--no-deref", "HEAD", commit)
    git(scratch, "read-tree", commit)
    _export(root, commit, scratch / prefix)
    return scratch / prefix


def _export(root: Path, commit: str, target: Path) -> None:
    """Write a commit's regular files. A checkout would run the filters that the repository names."""
    target.mkdir(parents=True, exist_ok=True)
    command = git_command("cat-file", "--batch")
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=root, env=git_environment(), stdin=pipe, stdout=pipe) as blobs:
        assert blobs.stdin and blobs.stdout
        for path, blob in _regular_files(root, commit):
            blobs.stdin.write(f"{blob}\n".encode())
            blobs.stdin.flush()
            match blobs.stdout.readline().split():
                case []:
                    raise McError(
                        f"This partial clone lacks {path} and could not fetch it. Use a full clone."
                    )
                case [_, b"blob", size]:  # Anything else says that the clone lacks it.
                    (target / path).parent.mkdir(parents=True, exist_ok=True)
                    (target / path).write_bytes(blobs.stdout.read(int(size)))
                    blobs.stdout.readline()


def _regular_files(root: Path, commit: str) -> Iterator[tuple[str, str]]:
    """The path and blob of each file in a commit that may be copied."""
    listing = git(root, "ls-tree", "-r", "-z", commit) or ""
    for entry in filter(None, listing.split("\0")):
        about, _, path = entry.partition("\t")
        mode, _, blob = about.split()
        escapes = {"", "..", ".git"} & set(path.lower().split("/"))
        if stat.S_ISREG(int(mode, 8)) and not escapes and not is_credential_file(path):
            yield path, blob


MODES: tuple[Mode, ...] = ("keyword", "vector", "hybrid")
_FEWEST_WORDS = 3  # `wip` and `fix typo` describe nothing.


def evaluate(root: Path, commits: int, model: str, listener: Listener) -> Evaluation:
    base = past_state(root, commits)
    model = model or embedding_model(root)
    later = [
        commit
        for commit in commits_since(root, base)
        if len(commit.message.split()) >= _FEWEST_WORDS and len(commit.paths) <= MAX_COMMIT_FILES
    ]
    with _served_copy(root, base, listener) as client:
        paths = {path for commit in later for path in commit.paths}
        indexed = {path for path in paths if client.ask(GetFileStatus(path=path))["indexed"]}
        cases = [commit._replace(paths=commit.paths & indexed) for commit in later if commit.paths & indexed]
        if not cases:
            raise McError(
                "No recent commit both describes a change and edits an indexed file. Raise --commits."
            )
        cases = cases[:commits]
        state = client.ask(BuildIndex(model=model))
        if state["pending_vectors"]:
            raise McError(f"The modes cannot be compared without vectors: {state['vector_problem']}.")
        modes = {mode: _scores([_rank(client, case, mode) for case in cases]) for mode in MODES}
    return {
        "base": base,
        "queries": len(cases),
        "files": state["files"],
        "embedding_model": model,
        "modes": modes,
    }


@contextmanager
def _served_copy(root: Path, commit: str, listener: Listener) -> Iterator[IndexClient]:
    """A client for a copy of the root at a commit. Only the copy's vectors outlive it, in the cache."""
    with TemporaryDirectory(prefix="mc-eval-") as scratch:
        client = IndexClient(copy_state(root, commit, Path(scratch).resolve()), listener)
        try:
            for folder in [client.root, *filter(Path.is_dir, client.root.rglob("*"))]:
                rules = root / folder.relative_to(client.root) / ".mcignore"
                if rules.is_file():  # What the user excludes today stays out.
                    shutil.copyfile(rules, folder / rules.name)
            yield client
        finally:
            client.stop()
            shutil.rmtree(client.folder.parent, ignore_errors=True)
            forget_root(client.root)


def _rank(client: IndexClient, commit: CommitSummary, mode: Mode) -> int:
    """The rank of the first changed file among the distinct files of ten results, or 0."""
    results = client.ask(Search(query=commit.message, mode=mode))["results"]
    files = dict.fromkeys(result["path"] for result in results)
    return next((rank for rank, path in enumerate(files, 1) if path in commit.paths), 0)


def _scores(ranks: Sequence[int]) -> dict[str, float]:
    hits = {f"hit_at_{k}": fmean(0 < rank <= k for rank in ranks) for k in (1, 5)}
    return hits | {"mrr": fmean(1 / rank if rank else 0 for rank in ranks)}
