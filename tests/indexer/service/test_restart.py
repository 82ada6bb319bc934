"""A restart trusts what nobody has touched, and still sees all that changed meanwhile."""

import shutil

from indexer.protocol import BuildIndex, Grep
from indexer.service.writer import SAVED_TREE, consume_shutdown_marker, write_shutdown_marker
from tests.support.repo import wait_until


def test_only_an_orderly_stop_spares_the_next_start_its_checks(indexed):
    folder = indexed.client.folder
    indexed.client.stop()
    assert consume_shutdown_marker(folder)
    assert not consume_shutdown_marker(folder)
    write_shutdown_marker(folder)
    assert indexed.found("send_welcome_email") == ["mail.py"]
    indexed.kill_service()
    assert not consume_shutdown_marker(folder)
    write_shutdown_marker(folder)
    (folder / "catalog.sqlite").write_bytes((folder / "catalog.sqlite").read_bytes())
    assert not consume_shutdown_marker(folder)


def test_a_saved_list_of_files_follows_what_happened_while_no_service_ran(repo):
    repo.make_large()
    for path in ("kept/a.py", "edited.py", "deleted/b.py", "ignored/c.py", "moved/d.py", "build/e.py"):
        repo.write(path, "needle = 1\n")
    repo.write(".gitignore", "build/\n")
    repo.client.ask(BuildIndex(wait=False))
    wait_until((repo.client.folder / SAVED_TREE).exists)
    repo.client.stop()

    def matching():
        found = {match["path"] for match in repo.client.ask(Grep("needle"))["matches"]}
        repo.client.stop()
        return found

    repo.write("edited.py", "thread = 1\n")
    repo.write("kept/deep/new.py", "needle = 2\n")
    shutil.rmtree(repo.root / "deleted")
    (repo.root / "moved").rename(repo.root / "there")
    repo.git("add", "-f", "build/e.py")
    assert matching() == {"kept/a.py", "kept/deep/new.py", "ignored/c.py", "there/d.py", "build/e.py"}
    repo.write(".git/info/exclude", "ignored/\n")
    repo.write("kept/.mcignore", "deep/\n")
    assert matching() == {"kept/a.py", "there/d.py", "build/e.py"}
    (repo.client.folder / SAVED_TREE).write_bytes(b"damaged")
    assert matching() == matching() == {"kept/a.py", "there/d.py", "build/e.py"}


def test_damage_done_while_a_service_ran_is_not_sealed_in(indexed):
    shutil.rmtree(indexed.client.folder / "keywords")
    indexed.client.stop()
    assert indexed.client.ask(Grep("welcome"))["total"] == 1
