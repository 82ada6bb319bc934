"""Markdown that streams in."""

import pytest
from rich.console import Console

from cli.render.markdown import MarkdownText, split_finished


@pytest.mark.parametrize(
    ("finished", "rest"),
    [
        ("", "One paragraph\nso far"),
        ("One.\n\nTwo.\n\n", "Thr"),
        ("", "- item\n\n  more of it"),
        ("Code:\n\n", "```\nx = 1\n\ny = 2"),
        ("", "````\n```\n\nstill inside"),
        ("```\nx = 1\n```\n\n", "After"),
    ],
)
def test_only_blocks_that_cannot_change_are_finished(finished, rest):
    assert split_finished(finished + rest) == (finished, rest)


def test_markdown_keeps_names_and_has_no_padding():
    console = Console(width=40)
    with console.capture() as screen:
        console.print(MarkdownText("- `价格` in __init__.py\n- Vec<T>"))
    assert screen.get().splitlines() == [" • 价格 in __init__.py", " • Vec<T>"]
