"""After any history, the live index equals one built from nothing."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from indexer.protocol import BuildIndex
from tests.support.repo import Repo, functions, open_index

PATHS = st.sampled_from(["a.py", "b.py", "src/a.py", "src/deep/c.py", "lib/d.py", "notes.md"])
FOLDERS = st.sampled_from(["src", "lib", "src/deep"])
RULE_FILES = st.sampled_from([".gitignore", ".mcignore", "src/.gitignore"])
CHUNKS = """
SELECT path, start, end, symbol, card_id, text FROM chunks
JOIN files ON files.id = chunks.file JOIN sections USING (file, cell) ORDER BY path, start
"""
READ_CHROMA = """
import chromadb, json, sys
print(json.dumps(chromadb.PersistentClient(sys.argv[1]).get_collection("chunks").get(include=[])["ids"]))
"""


def chunks_in(folder):
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as db:
        return db.execute(CHUNKS).fetchall()


@pytest.mark.parametrize(
    ("large", "histories", "steps"),
    [
        (False, 2, 5),
        pytest.param(False, 4, 20, marks=pytest.mark.slow),
        pytest.param(True, 4, 20, marks=pytest.mark.slow),
    ],
)
def test_the_live_index_equals_a_fresh_one(tmp_path_factory, home, large, histories, steps):
    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.repo = Repo(tmp_path_factory.mktemp("history"))
            self.repo.git("init", "-q", "-b", "main")
            if large:
                self.repo.make_large()
            for path in ("a.py", "src/a.py", "src/deep/c.py"):
                self.repo.write(path, functions(2))
            self.repo.commit()

        @rule(
            path=PATHS, count=st.integers(0, 3), name=st.sampled_from(["load", "save"]), atomic=st.booleans()
        )
        def edit(self, path, count, name, atomic):
            self.repo.write(path + ".new" * atomic, functions(count, name)).replace(self.repo.root / path)

        @rule(old=PATHS | FOLDERS, new=st.sampled_from(["b.py", "moved", "lib"]))
        def rename(self, old, new):
            if (self.repo.root / old).exists() and not (self.repo.root / new).exists():
                (self.repo.root / old).rename(self.repo.root / new)
                if (self.repo.root / new).is_dir() != (new != "b.py"):
                    self.delete(new)

        @rule(path=PATHS | FOLDERS)
        def delete(self, path):
            subprocess.run(["rm", "-rf", self.repo.root / path], check=True)

        @rule(file=RULE_FILES, pattern=st.sampled_from(["", "a.py", "deep/", "lib/", "*.py\n!c.py"]))
        def ignore(self, file, pattern):
            self.repo.write(file, pattern)

        @rule(branch=st.sampled_from(["main", "other"]))
        def switch_branch(self, branch):
            self.repo.commit()
            self.repo.git(
                "checkout", "-qf", *([] if self.repo.git("branch", "-l", branch) else ["-b"]), branch
            )

        @rule(kill=st.booleans(), path=PATHS)
        def restart_with_an_edit_between(self, kill, path):
            self.repo.kill_service() if kill else self.repo.client.stop()
            self.repo.write(path, functions(1, "offline"))

        @invariant()
        def keywords_see_every_chunk(self):
            hits = self.repo.search("amount", limit=1000)
            found = sorted((hit["path"], hit["start_line"]) for hit in hits if "amount" in hit["text"])
            assert found == [row[:2] for row in chunks_in(self.repo.client.folder) if "amount" in row[-1]]

        def teardown(self):
            live, fresh = self.repo.client.folder, tmp_path_factory.mktemp("fresh")
            self.repo.client.ask(BuildIndex())
            self.repo.client.stop()
            with open_index(self.repo.root, fresh) as index:
                index.refresh()
            assert chunks_in(live) == chunks_in(fresh)
            read = subprocess.check_output([sys.executable, "-c", READ_CHROMA, live / "chroma"], cwd=fresh)
            assert sorted(json.loads(read)) == sorted({row[4] for row in chunks_in(fresh)})
            assert not [notice for notice in self.repo.notices if "Rebuilding" in notice]
            shutil.rmtree(live)

    run_state_machine_as_test(History, settings=settings(max_examples=histories, stateful_step_count=steps))
