import shutil
import subprocess

import pytest

from agent.context.instructions import add_note, notes_file
from agent.permissions.allowlist import load_allowlist, update_allowlist
from agent.permissions.trust import grant_trust, is_trusted
from indexer.common.roots import embedding_model, find_root, record_root
from tests.support.model import call
from tests.support.repo import Repo

EVERYTHING = (True, ["make"], "- app\n")
NOTHING = (False, [], "")


def make(folder):
    (folder / ".git").mkdir(parents=True)
    return folder


def used(folder):
    root = find_root(make(folder))
    grant_trust(root, {})
    update_allowlist(root, ["make"])
    add_note(root, "project", folder.name)
    return root


def data_of(folder):
    root = find_root(folder)
    notes = notes_file(root, "project")
    return is_trusted(root, {}), load_allowlist(root), notes.read_text() if notes.exists() else ""


def test_conversations_and_undo_follow_a_renamed_folder(repo, model):
    model.says(call("write_file", path="a.py", content="x\n"), "Written.")
    repo.mc("ask", "--yes", "write a")
    repo.mc("stop")
    moved = Repo(repo.root.rename(repo.root.with_name("renamed")))
    model.says(call("write_file", path="b.py", content="x\n"), "Done.")
    moved.mc("ask", "--yes", "--continue", "and b")
    assert "Written." in model.text() and not repo.root.exists()
    assert [moved.json("undo")["removed"] for _ in range(2)] == [["b.py"], ["a.py"]]
    assert [row["root"] for row in moved.json("clean")["undo"]] == [str(moved.root)]


def test_all_user_data_follows_there_and_back(tmp_path):
    root = used(tmp_path / "app")
    record_root(root, "some/model")
    moved = root.rename(tmp_path / "new")
    root.symlink_to(moved)
    assert data_of(moved) == EVERYTHING and embedding_model(moved) == "some/model"
    root.unlink()
    assert data_of(moved.rename(root)) == EVERYTHING


@pytest.mark.parametrize("moved_first", [True, False])
def test_another_repository_at_the_old_path_gets_nothing(tmp_path, moved_first):
    root = used(tmp_path / "app")
    expected = {root.rename(tmp_path / "app.old"): EVERYTHING, make(root): NOTHING}
    assert {folder: data_of(folder) for folder in sorted(expected, reverse=moved_first)} == expected


def test_a_folder_that_moved_far_away_finds_its_data_after_another_took_its_path(tmp_path):
    root = used(tmp_path / "work/app")
    moved = root.rename(tmp_path / "archived")
    assert data_of(make(root))[:2] == NOTHING[:2]
    update_allowlist(root, ["the newcomer's"])
    assert data_of(moved) == EVERYTHING


def test_a_folder_gets_nothing_from_the_one_that_had_its_new_path(tmp_path):
    other = find_root(make(tmp_path / "other"))
    root = used(tmp_path / "app")
    shutil.rmtree(root)
    assert data_of(other.rename(root)) == NOTHING


def test_a_new_clone_at_the_same_path_keeps_the_notes_but_no_grant(tmp_path):
    root = used(tmp_path / "app")
    shutil.rmtree(root)  # The next folder is likely to get the same inode.
    assert data_of(make(root)) == (False, [], "- app\n")


def test_a_folder_of_a_container_image_keeps_its_grants_when_it_is_first_written(tmp_path):
    make(tmp_path / "image/app")
    for name in ("upper", "work", "merged"):
        (tmp_path / name).mkdir()
    mount = ["mount", "-t", "overlay", "-o", "lowerdir=image,upperdir=upper,workdir=work", "none", "merged"]
    if subprocess.run(mount, cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("mounting an overlay needs root")
    try:
        root = find_root(tmp_path / "merged/app")
        update_allowlist(root, ["make"])
        (root / "a.py").touch()
        assert load_allowlist(find_root(root)) == ["make"]
    finally:
        subprocess.run(["umount", "-l", tmp_path / "merged"], check=True)


def test_two_folders_that_swap_names_keep_their_own_data(tmp_path):
    app, other = used(tmp_path / "app"), find_root(make(tmp_path / "other"))
    spare = app.rename(tmp_path / "spare")
    other.rename(app)
    spare.rename(other)
    assert (data_of(app), data_of(other)) == (NOTHING, EVERYTHING)
