"""The vector store follows the catalog, does no work twice, and does not grow without end."""

import subprocess
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.embeddings.backlog import Backlog
from indexer.embeddings.static_model import StaticModel
from indexer.protocol import BuildIndex
from tests.support.model import Http
from tests.support.repo import Repo, functions, wait_until
from tests.support.service import assert_index_works

CARD_IDS = st.sampled_from("abcdef")


def test_only_what_changed_is_embedded(repo, tmp_path):
    def embedded(repository=repo):
        result = repository.client.ask(BuildIndex())
        repository.client.stop()  # Or the watcher would do the next change's work uncounted.
        return result["embedded"]

    repo.write("a.py", functions(12))
    repo.commit()
    assert embedded() == 12
    repo.git("checkout", "-qb", "other")
    repo.write("a.py", "\n\n" + functions(12).replace("step_5(amount", "step_5(quantity"))
    repo.commit()
    assert embedded() == 1
    repo.git("checkout", "-q", "main")
    assert embedded() == 0
    repo.git("worktree", "add", "-q", str(tmp_path / "second"), "other")
    second = Repo(tmp_path / "second")
    assert embedded(second) == 0
    assert len(second.search("step", mode="vector", limit=100)) == 12


@pytest.mark.slow
def test_disk_use_levels_off_under_churn(repo):
    repo.write("a.py", functions(3))
    repo.commit()
    repo.git("checkout", "-qb", "other")
    repo.write("b.py", functions(40, "other"))
    repo.commit()

    def churn(first):
        for number in range(first, first + 1000):
            repo.write("churn.py", f"def version_{number}(): ...\n")
            if number % 20 == 0:
                repo.git("checkout", "-q", "main" if number % 40 else "other")
                repo.client.ask(BuildIndex())
                usage = subprocess.run(["du", "-sk", repo.client.folder], capture_output=True, text=True)
                yield int(usage.stdout.split()[0])

    peaks = [max(churn(first)) for first in (0, 1000, 2000, 3000)]
    assert max(peaks[2:]) < 1.3 * max(peaks[:2])


def test_the_store_is_rebuilt_once_most_of_its_vectors_are_deleted(indexed):
    def store_size():
        indexed.client.ask(BuildIndex())
        return sum(file.stat().st_size for file in (indexed.client.folder / "chroma").rglob("*"))

    files = [indexed.write(f"{name}.py", functions(550, name)) for name in ("many", "more")]
    full_size = store_size()
    for file in files:
        file.unlink()
    assert store_size() < full_size / 2
    assert_index_works(indexed)


def test_a_kill_halfway_through_the_vectors_keeps_finished_work(repo, model, monkeypatch):
    """A server that stalls keeps the build half done."""
    real = StaticModel()
    killed = threading.Event()

    def embed(request):
        if len(model.headers) > 20:
            killed.wait(60)
        return Http(
            200, {"data": [{"embedding": row.tolist()} for row in real.embed_cards(request["input"])]}
        )

    model.default = embed
    monkeypatch.setenv("MC_EMBEDDING_URL", model.url)
    repo.write("mail.py", "def send_welcome_email(user): ...\n")
    repo.write("many.py", functions(900))
    repo.client.ask(BuildIndex(model="endpoint:slow", wait_for_vectors=False))
    left = wait_until(lambda: 0 < (pending := repo.client.status()["pending_vectors"]) < 700 and pending)
    repo.kill_service()
    killed.set()
    assert 0 < repo.client.ask(BuildIndex())["embedded"] <= left
    assert_index_works(repo, 850)


@given(st.lists(st.tuples(st.booleans(), st.sets(CARD_IDS), st.sets(CARD_IDS))), st.sets(CARD_IDS))
def test_the_backlog_brings_the_store_to_the_catalog_whatever_is_saved_during_a_batch(saves, stored):
    backlog, catalog = Backlog(), set()
    backlog.finish_load([])
    backlog.set_stored(set(stored))
    for ends_batch, added, removed in [*saves, *[(True, set(), set())] * 3]:
        batch, obsolete = backlog.newest_missing(2), set(backlog.obsolete)
        backlog.update(sorted(added), removed - added)
        catalog = (catalog - removed) | added
        if ends_batch:
            backlog.record_batch(batch, obsolete)
            stored = (stored - obsolete).union(batch)
        assert (set(backlog.missing), backlog.total) == (catalog - stored, len(catalog))
    assert backlog.is_done and stored == catalog


def test_a_save_is_embedded_before_an_older_backlog():
    backlog = Backlog()
    backlog.finish_load(["old", "older"])
    backlog.update(["saved"], set())
    assert backlog.newest_missing(1) == ["saved"]


def test_saves_during_the_load_of_the_backlog_are_not_lost():
    backlog = Backlog()
    backlog.set_stored({"old", "kept"})
    backlog.begin_load()
    backlog.update(["new"], {"old"})
    backlog.finish_load(["old", "kept"])
    assert (list(backlog.missing), backlog.obsolete) == (["new"], {"old"})
