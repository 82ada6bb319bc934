import re
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from agent.permissions.effects import TextChange
from cli.render.diffs import DiffView
from indexer.common.line_diff import unified_diff
from tests.support.model import call

TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "\n", "same\n" * 4, "end"]), max_size=14).map(
    "".join
)


@settings(max_examples=60)
@given(TEXTS, TEXTS)
def test_git_applies_every_patch(tmp_path_factory, before, after):
    file = tmp_path_factory.mktemp("patch") / "a.txt"
    file.write_bytes(before.encode())
    if diff := unified_diff("a.txt", before, after):
        subprocess.run(["git", "apply"], input=diff.encode(), cwd=file.parent, check=True)
    assert file.read_bytes() == after.encode()


def test_many_similar_rows_show_only_what_changed():
    rows = "".join(f'{{\n "id": {number},\n "on": false\n}},\n' for number in range(3000))
    diff = unified_diff("a.json", rows, rows.replace("false", "true")).splitlines()[2:]
    assert [row for row in diff if row[0] in "+-"] == ['- "on": false', '+ "on": true'] * 3000


@settings(max_examples=60)
@given(TEXTS, TEXTS)
def test_each_row_on_screen_has_the_number_of_its_line(before, after):
    console = Console(width=80)
    with console.capture() as captured:
        console.print(DiffView([TextChange("a.py", before, after)]))
    for number, mark, text in re.findall(r"(\d+) ([-+ ]) (.*)", captured.get()):
        assert (before if mark == "-" else after).splitlines()[int(number) - 1] == text


def test_diff_all_is_one_patch_of_the_conversation_without_the_users_edits(repo, model):
    repo.write("a.py", "a = 1\n")
    repo.write("b.py", "b = 1\n")
    repo.commit()
    for flags, path, old, new in (([], "b.py", "1", "2"), ([], "a.py", "1", "2"), (["-c"], "a.py", "2", "3")):
        model.says(call("edit_file", path=path, old_text=old, new_text=new), "Done.")
        repo.mc("ask", "--yes", *flags, "go")
    assert repo.mc("diff", "--all").stdout == "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a = 1\n+a = 3\n"
    repo.write("a.py", "a = 3\nmine = 1\n")
    model.says(call("edit_file", path="a.py", old_text="3", new_text="4"), "Done.")
    repo.mc("ask", "--yes", "-c", "go")
    patch = repo.mc("diff", "--all").stdout
    assert "+a = 4" in patch and "+mine" not in patch
