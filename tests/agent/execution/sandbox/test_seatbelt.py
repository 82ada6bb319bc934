"""The profile's text, which can be checked on any system. On macOS, the tests beside this one run it."""

from agent.execution.sandbox.rules import Access, AccessRules
from agent.execution.sandbox.seatbelt import Seatbelt


def test_deeper_rules_come_later_and_paths_stay_out_of_the_profile(tmp_path):
    root = tmp_path / 'home/a ") (allow default'
    scratch = tmp_path / "scratch"
    (root / ".git").mkdir(parents=True)
    scratch.mkdir()
    rules = {
        root / ".git": Access.READ,
        root: Access.WRITE,
        root.parent: Access.HIDDEN,
        tmp_path: Access.READ,
    }
    _, profile, *parameters, _ = Seatbelt().arguments(
        AccessRules(rules | {scratch: Access.WRITE}), scratch, root
    )
    paths = [tmp_path, root.parent, root, root / ".git", scratch]
    assert parameters[1:] == [f"-DPATH_{number}={path}" for number, path in enumerate(paths)]
    assert "allow default" not in profile and profile.count("(") == profile.count(")")
    assert profile.index('file-write* (subpath (param "PATH_2"') < profile.index(
        '(deny file-write* (subpath (param "PATH_3"'
    )
