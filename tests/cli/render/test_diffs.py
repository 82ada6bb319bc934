import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.common.line_diff import unified_diff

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
