"""Code counts for more than comments on it."""

import pytest

from indexer.retrieval.comments import code_lengths
from tests.support.hits import shares


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('def f():\n    """One.\n    Two."""\n    return 1  # Kept.', [1, 2, 4]),
        ("/** One.\n */\nint a;\n  // Two.\n#include <b>\n#[derive(C)]", [3, 5, 6]),
        ("# One.\n-- Two.\nglob('*/*')\nx\n/* Never closed.\ny", [3, 4]),
    ],
)
def test_comments_are_told_from_code(text, code):
    lengths = code_lengths(text)
    assert len(lengths) == text.count("\n") + 1
    assert [line for line, length in enumerate(lengths, 1) if length] == code


def test_a_long_report_prefers_code_to_a_comment_about_it(repo, find):
    words = "total = round(price * berth.length)\n" * 3
    repo.write("a.py", f'def fee():\n    """\n{words}"""\n')
    repo.write("b.py", f"def fee():\n    pass\n{words}")
    report = "The total is wrong\nThe price of a berth is rounded. "
    lost = shares(find(report * 5, explain=True), "comments")
    assert lost.keys() == {"a.py"} and lost["a.py"] < 0
    assert not shares(find(report, explain=True), "comments")


def test_a_report_is_shown_the_code_of_a_file_before_its_comments(repo, find):
    line = "total = round(price * berth.length)\n"
    repo.write("fees.py", f"# {line}" * 35 + "\n\n" + line * 35)
    assert find("The total is wrong\nThe price of a berth is rounded.")[0]["text"].startswith(line)
