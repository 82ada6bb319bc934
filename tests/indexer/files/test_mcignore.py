import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.files.mcignore import mcignored

NAMES = ["x.py", "y.txt", ".env", "é 1", "#c", "!d", "[z]", "X.PY"]
PATHS = [f"{folder}{name}" for folder in ("", "a/", "b/", "a/b/", "b/a/", "a/b/a/") for name in NAMES]
PATTERNS = (
    r"""
a|a/|/b|/b/|a/b|*.py|*|*/|**|a/**|a/**/|**/a|**/b/*.py|a/**/y.txt|b/*|/*|é*|é\ 1 |?.txt|[x-y].*|[!x].*|[^x].*
#c|\#c|\!d|\[z]|[[:upper:]].PY|x.py  | x.py|a**|**.py|/|x.py\||./x.py|.*
""".strip()
    .replace("\n", "|")
    .split("|")
)
RULES = st.lists(st.builds(str.__add__, st.sampled_from(["", "!"]), st.sampled_from(PATTERNS)), max_size=4)


@pytest.mark.parametrize("examples", [40, pytest.param(3000, marks=pytest.mark.slow)])
def test_the_rules_mean_what_they_mean_to_git(repo, examples):
    @settings(max_examples=examples)
    @given(RULES, RULES)
    def check(outer, inner):
        for name in (".mcignore", ".gitignore"):
            repo.write(name, "\n".join(outer))
            repo.write(f"a/{name}", "\n".join(inner))
        command = ["git", "check-ignore", "--stdin", "-z"]
        git = subprocess.run(command, cwd=repo.root, input="\0".join(PATHS), capture_output=True, text=True)
        assert mcignored(repo.root, PATHS) == set(git.stdout.split("\0")[:-1])

    check()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_rules_above_the_root_apply_in_any_encoding(repo, encoding):
    repo.write(".mcignore", "/web/private/\r\n*.{csv,tsv}\r\n".encode(encoding))
    paths = ["private/plan.py", "open.py", "../rows.csv", "../private/open.py"]
    assert mcignored(repo.root / "web", paths) == {"private/plan.py", "../rows.csv"}


@pytest.mark.parametrize("rule", ["[", "[z-a]", "\\", "!", "{1..9999999999}", "{a,b}" * 40, "\0", "a\\"])
def test_a_malformed_rule_leaves_the_others_in_force(repo, rule):
    repo.write(".mcignore", f"private.py\n{rule}\n")
    assert mcignored(repo.root, ["private.py", "open.py"]) == {"private.py"}
