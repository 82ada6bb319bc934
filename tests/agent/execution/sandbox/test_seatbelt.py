"""The profile's text, which can be checked on any system. On macOS, the tests beside this one run it."""

from agent.execution.sandbox.rules import Access, AccessRules
from agent.execution.sandbox.seatbelt import Seatbelt


def test_deeper_rules_come_later_and_paths_stay_out_of_the_profile(tmp_path):
    root = tmp_path / 'home/a ") (allow default'
    temp_folder = tmp_path / "temp_folder"
    (root / ".git").mkdir(parents=True)
    temp_folder.mkdir()
    rules = {
        root / ".git": Access.READ,
        root: Access.WRITE,
        root.parent: Access.HIDDEN,
        tmp_path: Access.READ,
    }
    _, profile, *parameters, _ = Seatbelt().arguments(
        AccessRules(rules | {temp_folder: Access.WRITE}), temp_folder, root
    )
    paths = [tmp_path, root.parent, root, root / ".git", temp_folder]
    assert parameters[1:] == [f"-DPATH_{number}={path}" for number, path in enumerate(paths)]
    assert "allow default" not in profile and profile.count("(") == profile.count(")")
    assert profile.index('file-write* (subpath (param "PATH_2"') < profile.index(
        '(deny file-write* (subpath (param "PATH_3"'
    )
