"""`mc clean` and `mc doctor`."""

import shutil

from tests.support.repo import Repo


def test_clean_lists_and_deletes_indexes_but_no_user_data(repo, model, tmp_path, home):
    other = Repo(tmp_path / "other")
    model.says("Hello.")
    repo.mc("ask", "where is the tax computed?")
    other.mc("search", "x")
    other.mc("stop")
    shutil.rmtree(other.root)
    assert {row["root"]: row["deleted"] for row in repo.json("clean")["indexes"]} == {
        str(repo.root): False,
        str(other.root): True,
    }
    repo.mc("clean", ".")
    assert repo.json("clean") == {"indexes": []} and repo.json("status")["pid"] is None
    assert len(repo.json("history")["conversations"]) == 1


def test_doctor_makes_every_check_even_after_one_fails(repo):
    report = repo.json("doctor", env={"MC_BUDGET": "lots"}, status=1)
    statuses = {check["name"]: check["status"] for check in report["checks"]}
    assert statuses.items() >= {"install": "ok", "settings": "fail", "git": "ok", "index": "note"}.items()
