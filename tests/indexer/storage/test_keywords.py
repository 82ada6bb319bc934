"""Saves are searched in memory until the keyword index commits them."""

import random

import pytest

from tests.support.repo import open_index, wait_until

WORDS = ["berth", "vessel", "cargo", "anchor", "harbor", "tide", "pilot", "dock"]


def write_words(repo, number, rng):
    repo.write(f"notes/{number}.txt", " ".join(rng.choices(WORDS, range(1, 9), k=rng.randint(1, 30))))


@pytest.fixture
def notes(repo):
    """A repository that is too large for every save to be committed at once."""
    rng = random.Random(0)
    for number in range(120):
        write_words(repo, number, rng)
    return repo


def found(index, word):
    return {index.catalog.paths[file] for file in index.keywords.files.search("text", {word: 1}, 1000)}


def test_a_save_scores_like_a_committed_file_with_the_same_words(notes, index):
    index.refresh()
    notes.write("copy.txt", notes.read("notes/7.txt"))
    index.refresh()
    assert index.live.catalog.unflushed_files()
    original, copy = (index.catalog.files[path].id for path in ("notes/7.txt", "copy.txt"))
    weights = {"berth": 2.0, "dock": 0.5, "pilot": 1.0, "absent": 1.0}
    for score in (index.keywords.files.search, index.keywords.files.coverage):
        scores = score("text", weights, 1000)
        assert scores[copy] == pytest.approx(scores[original], rel=1e-5)
        assert list(scores.values()) == sorted(scores.values(), reverse=True)
        assert score("text", weights, 10, [original]).keys() == {original}


def test_any_saves_and_deletions_are_found_before_and_after_a_flush(notes, index):
    rng = random.Random(1)
    for step in range(30):
        for number in rng.sample(range(110, 125), 3):
            (notes.root / f"notes/{number}.txt").unlink(missing_ok=True)
            if rng.random() < 0.7:
                write_words(notes, number, rng)
        if step % 10 == 9:
            index.live.flush()
        index.refresh()
        index.verify()
        expected = {
            f"notes/{file.name}" for file in notes.root.glob("notes/*") if "berth" in file.read_text()
        }
        assert found(index, "berth") == expected
        assert {index.catalog.paths[file] for file in index.files_containing("berth")} == expected
        assert len(index.keywords.chunks.search("text", {"berth": 1}, len(expected))) == len(expected)


def test_changes_that_were_never_flushed_are_made_again_at_the_next_start(notes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    notes.write("gone.txt", "lighthouse")
    with open_index(notes.root, folder) as index:
        index.refresh()
        (notes.root / "gone.txt").unlink()
        notes.write("notes/1.txt", "lighthouse")
        notes.write("new.txt", "lighthouse")
        index.refresh()
        assert index.live.catalog.unflushed_files()
    with open_index(notes.root, folder) as index:
        assert sorted(index.refresh()) == ["new.txt", "notes/1.txt"]
        index.verify()
        assert found(index, "lighthous") == {"new.txt", "notes/1.txt"}


def test_an_idle_service_flushes(notes):
    notes.search("berth")
    meta = notes.client.folder / "keywords/files/meta.json"
    before = meta.read_bytes()
    notes.write("new.txt", "lighthouse")
    assert notes.found("lighthouse") == ["new.txt"]
    wait_until(lambda: meta.read_bytes() != before)
    assert notes.found("lighthouse") == ["new.txt"]
