import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.permissions.allowlist import missing_prefixes
from agent.permissions.parser import parse_literal_commands

pytestmark = pytest.mark.usefixtures("user_home")

ALLOWED = ["npm test", "pytest", "git diff", "tail", "find", "CI=1 make", "cat /etc/hosts", "odd ' quote"]


@pytest.fixture
def missing(folder):
    folder.write("web/a", "")
    (folder.root / "out").symlink_to(folder.root.parent)
    return lambda line, allowed=ALLOWED: missing_prefixes(line, allowed, folder.root)


def test_a_chain_of_allowed_commands_is_allowed(missing, folder):
    lines = [
        "npm  test -- -t 'a; b'", 'pytest -k "a or b" 2>&1', "git diff && npm test || pytest; pytest\npytest",
        "pytest 2>&1 | tail -n 5", "cd web && npm test >/dev/null", "cd web; git diff ../a", "CI=1 make all",
        "pytest tests/a.py::test_b[1] # why", "pytest \\\n  -q", "git diff main..HEAD HEAD~1 -- '*.py'",
        f"pytest {folder.root}/web", "cat /etc/hosts", "git diff --output=a.patch", "find . -exec tail {} +",
        "git diff stash@{0}", "pytest -k 'é'", 'pytest ""',
    ]  # fmt: skip
    assert [line for line in lines if missing(line) != []] == []


def test_no_prefix_covers_an_expansion_or_a_redirection(missing):
    tails = [" $(id)", ' "`id`"', " > a.py", " & pytest", " <(id)", " $X", " {a,b}", " | sh", " 'odd", "\rid"]
    tails += [" >/dev/null -x", " <<E\na\nE", "; (pytest)", "\\\nx"]
    assert [tail for tail in tails if missing(f"npm test{tail}") is not None] == []


def test_no_prefix_covers_a_path_outside_the_root(missing):
    tails = [
        "--output=../x",
        "--output ../x",
        "--output=/tmp/x",
        "-o../x",
        "-vo/x",
        "--output ~/x",
        "--output=out/x",
    ]
    tails += ["'--output=web/../../x'", "--output=.git/config", "--cov-report=xml:../x", ".*/x", "ou*"]
    assert [tail for tail in tails if missing(f"git diff {tail}") is not None] == []
    for place in ("..", "out", "", "-", "/", "web && cd ../.."):
        assert missing(f"cd {place} && git diff") is None


def test_what_is_not_allowed_is_missing(missing):
    assert missing("npm testx") == ["npm testx"]
    assert missing("npm test \\'; id #'") == ["id"]
    assert missing("NODE_OPTIONS=x npm test") == ["NODE_OPTIONS=x npm test"]
    assert missing("./pytest") == ["./pytest"]
    assert missing("find . -exec touch {} +") == ["touch"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("pytest -q tests/a.py | tail -5; pytest", ["pytest", "tail"]),
        ("git status --short", ["git status"]),
        ("npm run build -- --watch", ["npm run build"]),
        ("go test ./...", ["go test"]),
        ("python3 -m pytest -x", ["python3 -m pytest"]),
        ("timeout 60 uv run pytest -q", ["timeout 60 uv run pytest"]),
        ("git -C web log", ["git -C web log"]),
        ("python -c 'print(1)'", ["python -c 'print(1)'"]),
        ("rm a.py", ["rm a.py"]),
        ("sh -c 'make'", None),
        ("echo a | python", None),
        ("env", None),
        ("python -c 'a\nb'", None),
    ],
)
def test_always_offers_the_words_that_say_what_a_command_does(missing, line, expected):
    assert missing(line, allowed=[]) == expected
    if expected:
        assert missing(line, allowed=expected) == []


PIECES = [*"ab  '\"\\#=$;|\n{},", "'a b'", '"a b"', " 2>&1", " && p ", "; p ", "\\\n", "{}", "1"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=6))
def test_a_literal_line_runs_exactly_the_parsed_words(pieces):
    """Compare with real bash, which finds no program and reports each one that it looks for."""
    line = "p " + "".join(pieces)
    commands = parse_literal_commands(line)
    if commands is None:
        return
    report = 'PATH=/nowhere; exec 9>&1; command_not_found_handle() { printf -v all "%s\\1" "$@"; echo "$all\2" >&9; }'
    done = subprocess.run([shutil.which("bash"), "-c", f"{report}\n{line}"], capture_output=True, text=True)
    ran = [tuple(command.split("\1")[:-1]) for command in done.stdout.split("\2\n")[:-1]]
    assert set(ran) <= set(commands)
