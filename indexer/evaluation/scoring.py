"""Searches a past state with later commits' messages, and scores each mode on the files they changed."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from indexer.api import BuildIndex, Evaluation, GetFileStatus, IndexClient, Listener, Mode, Search
from indexer.base.errors import McError
from indexer.base.roots import embedding_model, forget_root
from indexer.evaluation.history import commits_since, copy_state, past_state
from indexer.files.commits import MOST_FILES, Commit

MODES: tuple[Mode, ...] = ("keyword", "vector", "hybrid")
_FEWEST_WORDS = 3  # `wip` and `fix typo` describe nothing.


def evaluate(root: Path, commits: int, model: str, listener: Listener) -> Evaluation:
    base = past_state(root, commits)
    model = model or embedding_model(root)
    later = [
        commit
        for commit in commits_since(root, base)
        if len(commit.message.split()) >= _FEWEST_WORDS and len(commit.paths) <= MOST_FILES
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


def _rank(client: IndexClient, commit: Commit, mode: Mode) -> int:
    """The rank of the first changed file among the distinct files of ten results, or 0."""
    results = client.ask(Search(query=commit.message, mode=mode))["results"]
    files = dict.fromkeys(result["path"] for result in results)
    return next((rank for rank, path in enumerate(files, 1) if path in commit.paths), 0)


def _scores(ranks: Sequence[int]) -> dict[str, float]:
    hits = {f"hit_at_{k}": fmean(0 < rank <= k for rank in ranks) for k in (1, 5)}
    return hits | {"mrr": fmean(1 / rank if rank else 0 for rank in ranks)}
