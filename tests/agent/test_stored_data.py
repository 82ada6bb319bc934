"""What a release stored must open, whole, in every later one. Never regenerate these fixtures."""

import json
import sqlite3
from contextlib import closing

import pytest

from indexer.home.folders import root_key
from indexer.home.roots import embedding_model
from tests.support.repo import FIXTURES


@pytest.mark.parametrize("stored", sorted((FIXTURES / "stored").iterdir()), ids=lambda path: path.name)
def test_stored_data_opens(repo, model, home, stored):
    key, name = root_key(repo.root), json.loads((stored / "conversation.json").read_text())["id"]

    def restore(source, target):
        (home / target).parent.mkdir(parents=True, exist_ok=True)
        (home / target).write_text((stored / source).read_text().replace("/project", str(repo.root)))

    restore("config.toml", "config/config.toml")
    restore("conversation.json", f"data/conversations/{key}/{name}.json")
    restore("notes.md", f"data/notes/{key}.md")
    (home / "data/undo" / key).mkdir(parents=True)
    with closing(sqlite3.connect(home / "data/undo" / key / "journal.sqlite")) as db:
        db.executescript((stored / "journal.sql").read_text())
    repo.write("a.py", "LIMIT = 2\n").chmod(0o644)

    assert repo.json("config")["settings"]["allow_commands"]["value"] == ["npm test"]
    assert repo.json("undo")["restored"] == ["a.py"] and repo.read("a.py") == "LIMIT = 1\n"
    model.says("Still here.")
    repo.mc("ask", "--continue", "and now?")
    for text in (
        "raise LIMIT",
        "Raised in a.py:1.",
        "Limits live in a.py.",
        "a.py changed on disk. The earlier",
    ):
        assert text in model.text()
    restore("root.json", f"data/roots/{key}.json")
    assert embedding_model(repo.root) == "some/model"
