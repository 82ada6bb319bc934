"""The profile's text, which can be checked on any system. On macOS, the tests beside this one run it."""

import re

import pytest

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
        AccessRules(rules | {temp_folder: Access.WRITE}), temp_folder, root, {}
    )
    paths = [tmp_path, root.parent, root, root / ".git", temp_folder, root.parent]
    paths += tmp_path.parents
    assert parameters[1:] == [f"-DPATH_{number}={path}" for number, path in enumerate(paths)]
    assert "allow default" not in profile and profile.count("(") == profile.count(")")
    assert profile.index('file-write* (subpath (param "PATH_2"') < profile.index(
        '(deny file-write* (subpath (param "PATH_3"'
    )


def test_the_folders_above_the_root_can_be_listed_but_not_read(tmp_path):
    root = tmp_path / "home/project"
    root.mkdir(parents=True)
    rules = AccessRules({tmp_path: Access.READ, root.parent: Access.HIDDEN, root: Access.WRITE})
    _, profile, *parameters, _ = Seatbelt().arguments(rules, root, root, {})
    assert f"-DPATH_3={root.parent}" in parameters
    assert '(allow file-read-data (literal (param "PATH_3")))' in profile


@pytest.mark.parametrize(
    ("path", "is_allowed"),
    [
        ("T/tmp.3weETi2UK3", True),
        ("T/build.p9ZBhkfR/a/b", True),
        ("T/xcrun_db", False),
        ("T/mc-sandbox-a1b2c3d4/t", False),
        ("C/clang.3weETi2UK3", False),
    ],
)
def test_mktemp_can_use_the_systems_folder_but_not_what_was_there(tmp_path, monkeypatch, path, is_allowed):
    monkeypatch.setattr("agent.execution.sandbox.seatbelt._SYSTEM_TEMP_FOLDER", tmp_path)
    others = tmp_path / "90/user/T/tmp.0123456789"
    others.mkdir(parents=True)
    rules = AccessRules({tmp_path.parent: Access.READ, tmp_path: Access.HIDDEN})
    _, profile, *parameters, _ = Seatbelt().arguments(rules, tmp_path, tmp_path.parent, {})
    rule = re.search(r'\(allow file-read-data file-write\* \(regex #"(.*)"\)\)\n(.*)', profile)
    assert bool(re.search(rule[1], f"{tmp_path}/90/user/{path}")) == is_allowed
    assert rule[2] == '(deny file-read-data file-write* (subpath (param "PATH_2")))'
    assert f"-DPATH_2={others}" in parameters


def test_java_can_ask_for_the_processor_and_no_command_for_another_processs_environment(tmp_path):
    profile = Seatbelt().arguments(AccessRules(), tmp_path, tmp_path, {})[1]
    assert '(allow sysctl-write (sysctl-name "kern.grade_cputype"' in profile
    assert profile.count("sysctl-read") == 1 and "sysctl-read\n  (sysctl-name-prefix" in profile
    prefixes = tuple(re.findall(r'sysctl-name-prefix "(.*?)"', profile))
    assert not "kern.procargs2".startswith(prefixes)


@pytest.mark.parametrize("loopback", ["own", "none"])
def test_a_reader_does_not_even_get_the_loopback(tmp_path, loopback):
    profile = Seatbelt().arguments(AccessRules(loopback=loopback), tmp_path, tmp_path, {})[1]
    assert ("localhost" in profile) == (loopback == "own")
