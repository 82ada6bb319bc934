import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.tools.base import ToolOutcome
from agent.tools.error_locations import add_error_excerpts, find_error_locations
from agent.workspace.workspace import Workspace
from indexer.protocol import LineRange
from tests.support.model import call
from tests.support.repo import Repo, functions
from tests.support.secrets import TOKEN

PATHS = (
    "app/cart.py json/decoder.py web/src/a.ts web/app/[id]/page.tsx src/lib.rs "
    "a_test.go pkg/a_test.go one/dup.c two/dup.c lib/a.rb src/A.php run.sh .env"
)
# What each program prints, with ROOT for the root, and the locations in it.
OUTPUTS = {
    '  File "ROOT/app/cart.py", line 3, in a\n  File "ROOT/app/cart.py", line 9, in b': "app/cart.py:9 app/cart.py:3",
    '  File "/usr/lib/python3/json/decoder.py", line 3, in a': "",
    "app/cart.py:2: DeprecationWarning: old\napp/cart.py:7: AssertionError": "app/cart.py:7",
    "app/cart.py:2: UserWarning: alone": "app/cart.py:2",
    "    a_test.go:12: got 1\nFAIL\nFAIL\texample.com/m/pkg\t0.1s": "pkg/a_test.go:12",
    "    a_test.go:12: got 1\nFAIL\texample.com/m\t0.1s": "a_test.go:12",
    "\tROOT/pkg/a_test.go:5 +0x1d\n./a_test.go:4:2: undefined: x": "pkg/a_test.go:5 a_test.go:4",
    "warning: unused\n --> src/lib.rs:1:5\nerror[E0308]: types\n --> src/lib.rs:8:5": "src/lib.rs:8",
    "thread 'a' panicked at src/lib.rs:6:9:\n[src/lib.rs:2]": "src/lib.rs:6 src/lib.rs:2",
    "src/a.ts(4,7): error TS2322\napp/[id]/page.tsx:3:1 - error": "web/src/a.ts:4 web/app/[id]/page.tsx:3",
    "  at f (file://ROOT/web/src/a.ts:2:9)\n  at node:internal/main:1:1": "web/src/a.ts:2",
    "\tat java.base/java.util.Cart.get(Cart.java:3)\n\tat com.shop.Cart$Row.<init>(Cart.java:4)": "main/Cart.java:4",
    "[ERROR] ROOT/main/Cart.java:[5,9] cannot find symbol": "main/Cart.java:5",
    "dup.c:3:1: error: which one?\n../two/dup.c:4:1: error: this one": "two/dup.c:4",
    "lib/a.rb:3:in `total': boom": "lib/a.rb:3",
    "Fatal error: boom in ROOT/src/A.php on line 3\n#0 ROOT/src/A.php(7): f()": "src/A.php:3 src/A.php:7",
    "./run.sh: line 2: nope: command not found": "run.sh:2",
    ".env:1: bad\n../outside.py:1: bad\nignored/a.py:1: bad\nhttp://localhost:80 at 12:30": "",
}


@pytest.fixture
def workspace(tmp_path):
    folder = Repo(tmp_path / "my project")
    for path in (*PATHS.split(), "ignored/a.py", "../outside.py"):
        folder.write(path, functions(12, lines=3))
    folder.write("main/Cart.java", "package com.shop;\n")
    folder.write(".gitignore", "ignored\n")
    workspace = Workspace(folder.root, [])
    workspace.tree.refresh()
    return workspace


def locations(workspace, output, folder=""):
    output = output.replace("ROOT", str(workspace.root))
    found = find_error_locations(output, folder, workspace.files, workspace.tree.files)
    return " ".join(f"{path}:{line}" for path, line in found if workspace.files.lines(path))


def with_excerpts(workspace, output, shown=(), limit=8000):
    return add_error_excerpts(ToolOutcome(output, failed_command_cwd=workspace.root), workspace, shown, limit)


def test_each_programs_locations_are_found(workspace):
    assert {output: locations(workspace, output) for output in OUTPUTS} == OUTPUTS
    assert locations(workspace, "dup.c:3: error", folder="two") == "two/dup.c:3"


def test_a_location_adds_its_function_once(workspace):
    result = with_excerpts(workspace, "app/cart.py:9: error\napp/cart.py:10: error\napp/cart.py:999: error")
    assert result.text.endswith(
        "this output:\napp/cart.py:7-10\n7\tdef step_1(amount, offset):\n8\t    total_0 = amount * 0 + offset\n"
        "9\t    total_1 = amount * 1 + offset\n10\t    total_2 = amount * 2 + offset"
    )


def test_lines_already_shown_or_printed_are_not_repeated(workspace):
    assert not with_excerpts(
        workspace, "app/cart.py:9: error", shown=[LineRange("app/cart.py", 0, 5, 12)]
    ).quotes
    output = "\n".join([*workspace.files.lines("app/cart.py")[6:9], "app/cart.py:9: AssertionError"])
    result = with_excerpts(workspace, output)
    assert result.text == output
    assert [(quote.start, quote.end) for quote in result.quotes] == [(9, 9)]


@settings(max_examples=60)
@given(st.lists(st.integers(0, 80), max_size=300), st.integers(400, 9000))
def test_the_result_is_bounded_and_its_quotes_match_the_file(workspace, numbers, limit):
    output = "".join(f"app/cart.py:{number}: error\n" for number in numbers) + "Exit code 1."
    result = with_excerpts(workspace, output, limit=limit)
    assert len(result.text.encode()) <= limit and "Exit code 1." in result.text and len(result.quotes) <= 4
    for quote in result.quotes:
        assert quote.lines == workspace.files.lines(quote.path)[quote.start - 1 : quote.end]
        assert f"{quote.end}\t{quote.lines[-1]}" in result.text


BUGGY = (
    f"def mean(values):\n    key = '{TOKEN}'\n    count = len(values)\n    return 1 / count\n\n\nmean([])\n"
)


@pytest.mark.parametrize("ending", ["", " 2>&1 | tail"])
def test_a_real_traceback_adds_masked_lines_that_can_be_cited(repo, model, start_agent, ending):
    repo.write("lib/bug.py", BUGGY)
    run = call("execute_command", command=f"cd lib && {sys.executable} bug.py{ending}")
    model.says(run, run, "See lib/bug.py:3-4.")
    done = start_agent(budget=1).ask("go")
    first, second = model.results()
    assert "3\t    count = len(values)" in first and TOKEN not in first
    assert "count = len" not in second
    assert [citation["verified"] for citation in done.citations] == [True]


def test_the_users_check_adds_lines_too(repo, model, start_agent):
    repo.write("bug.py", BUGGY)
    model.says(
        call("write_file", path="a.txt", content="x"), "Done.", call("write_file", path="ok", content="x")
    )
    model.says("See bug.py:3.")
    done = start_agent(budget=1, check=f"test -e ok || {sys.executable} bug.py").ask("go")
    assert "3\t    count = len(values)" in model.text(2)
    assert [citation["verified"] for citation in done.citations] == [True]


def test_a_block_comes_with_its_closing_line(workspace):
    (workspace.root / "one/dup.c").write_text("int a;\nint f() {\n  int b;\n  return c;\n}\nint d;\n")
    assert with_excerpts(workspace, "one/dup.c:4:3: error").text.endswith(
        "2\tint f() {\n3\t  int b;\n4\t  return c;\n5\t}"
    )
