"""`mc eval`: search a past commit with later commits' messages, and score finding the files they changed."""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from indexer.client import IndexClient
from indexer.common.errors import McError
from indexer.common.git.history import MAX_COMMIT_FILES, CommitSummary, list_commits, summarize_commits
from indexer.common.git.objects import read_blobs, read_tree
from indexer.common.git.process import git, try_git
from indexer.common.roots import embedding_model, forget_root
from indexer.common.secrets.credential_files import is_credential_file
from indexer.protocol import BuildIndex, GetFileStatus, Listener, Search, SearchMode
from indexer.sources.types import Evaluation

_MODES: tuple[SearchMode, ...] = ("keyword", "vector", "hybrid")
_MIN_MESSAGE_WORDS = 3  # `wip` and `fix typo` describe nothing.
_UNSAFE_PATH_PARTS = {"", "..", ".git"}


def evaluate(root: Path, commits: int, model: str, listener: Listener) -> Evaluation:
    """Score each search mode on up to `commits` messages. An empty `model` is the root's embedding model."""
    base = choose_base_commit(root, commits)
    model = model or embedding_model(root)
    later = [
        commit
        for commit in commits_since(root, base)
        if len(commit.message.split()) >= _MIN_MESSAGE_WORDS and len(commit.paths) <= MAX_COMMIT_FILES
    ]
    with _client_at_commit(root, base, listener) as client:
        paths = {path for commit in later for path in commit.paths}
        indexed = {path for path in paths if client.ask(GetFileStatus(path=path))["indexed"]}
        cases = [commit._replace(paths=commit.paths & indexed) for commit in later if commit.paths & indexed]
        cases = cases[:commits]
        if not cases:
            raise McError(
                "No recent commit both describes a change and edits an indexed file. Raise --commits."
            )
        report = client.ask(BuildIndex(model=model))
        if report["pending_vectors"]:
            raise McError(f"The modes cannot be compared without vectors: {report['vector_problem']}.")
        modes = {
            mode: _metrics([_first_relevant_rank(client, case, mode) for case in cases]) for mode in _MODES
        }
    return Evaluation(
        base=base, queries=len(cases), files=report["files"], embedding_model=model, modes=modes
    )


def choose_base_commit(root: Path, commits: int) -> str:
    """Go back that many commits, or only halfway in a short history, so that there is code to search."""
    selection = ("--first-parent", f"--max-count={2 * commits}", "HEAD", "--", ".")
    has_commits = try_git(root, "rev-parse", "--verify", "HEAD")
    chain = git(root, "rev-list", *selection, allow_fetch=True).split() if has_commits else []
    if len(chain) < 2:
        raise McError(
            f"{root} needs a git history of two commits or more. In a shallow clone, fetch more of it."
        )
    return chain[len(chain) // 2]


def commits_since(root: Path, base: str) -> list[CommitSummary]:
    """Return the commits after `base`, oldest first, without the files they added: no search finds those."""
    ids = list_commits(root, "--reverse", f"{base}..HEAD", allow_fetch=True)
    return list(summarize_commits(root, ids, statuses="MD", allow_fetch=True).values())


def copy_at_commit(root: Path, commit: str, scratch: Path) -> Path:
    """Recreate the root at a commit, in a new repository that shares its objects. Return the new root."""
    options = ["--show-prefix", "--show-object-format", "--git-path", "objects", "--git-path", "shallow"]
    output = git(root, "rev-parse", "--path-format=absolute", *options)
    prefix, object_format, objects, shallow = output.splitlines()
    git(scratch, "init", "--template=", f"--object-format={object_format}")
    (scratch / ".git/objects/info/alternates").write_bytes(os.fsencode(objects))
    if os.path.exists(shallow):
        shutil.copy(shallow, scratch / ".git")
    git(scratch, "update-ref", "--no-deref", "HEAD", commit)
    git(scratch, "read-tree", commit)
    _export_files(root, commit, scratch / prefix)
    return scratch / prefix


def _export_files(root: Path, commit: str, target: Path) -> None:
    """Write a commit's regular files. A checkout would run the repository's filters."""
    target.mkdir(parents=True, exist_ok=True)
    blob_ids = {
        path: entry.id
        for path, entry in read_tree(root, commit, allow_fetch=True).items()
        if stat.S_ISREG(entry.mode)
        and _UNSAFE_PATH_PARTS.isdisjoint(path.lower().split("/"))
        and not is_credential_file(path)
    }
    for path, data in zip(blob_ids, read_blobs(root, list(blob_ids.values())), strict=True):
        if data is None:  # Fetch blobs one at a time, because a batch of them could exceed git's timeout.
            (data,) = read_blobs(root, [blob_ids[path]], allow_fetch=True)
        if data is None:
            raise McError(f"This clone lacks {path} and could not fetch it. Use a full clone.")
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        (target / path).write_bytes(data)


@contextmanager
def _client_at_commit(root: Path, commit: str, listener: Listener) -> Iterator[IndexClient]:
    """Serve a temporary copy of the root at a commit. Only its vectors remain afterwards, in the cache."""
    with TemporaryDirectory(prefix="mc-eval-") as scratch:
        client = IndexClient(copy_at_commit(root, commit, Path(scratch).resolve()), listener)
        try:
            for folder in [client.root, *filter(Path.is_dir, client.root.rglob("*"))]:
                ignore_file = root / folder.relative_to(client.root) / ".mcignore"
                if ignore_file.is_file():  # Today's exclusions apply to the past too.
                    shutil.copyfile(ignore_file, folder / ignore_file.name)
            yield client
        finally:
            client.stop()
            shutil.rmtree(client.folder.parent, ignore_errors=True)
            forget_root(client.root)


def _first_relevant_rank(client: IndexClient, commit: CommitSummary, mode: SearchMode) -> int:
    """Return the rank of the first changed file among the distinct files of ten results, or 0."""
    results = client.ask(Search(query=commit.message, mode=mode))["results"]
    paths = dict.fromkeys(result["path"] for result in results)
    return next((rank for rank, path in enumerate(paths, 1) if path in commit.paths), 0)


def _metrics(ranks: Sequence[int]) -> dict[str, float]:
    hit_rates = {f"hit_at_{k}": fmean(0 < rank <= k for rank in ranks) for k in (1, 5)}
    return hit_rates | {"mrr": fmean(1 / rank if rank else 0 for rank in ranks)}
