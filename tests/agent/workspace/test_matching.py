import random

import pytest

from agent.errors import ToolError
from agent.workspace.masked_text import MaskedText
from agent.workspace.matching import describe_closest_match, find_splices
from agent.workspace.textfile import apply_splices
from indexer.common.secrets.masking import Masker


@pytest.mark.parametrize(
    ("line", "old", "expected"),
    [
        ("price = 5\u00a0EUR", "price = 5 EUR", "'\\xa0' (U+00A0 NO-BREAK SPACE) where old_text has 1 space"),
        ("total\u200b = 1", "total = 1", "(U+200B ZERO WIDTH SPACE) where old_text has nothing"),
        ("total = 1", "total\ufeff = 1", "nothing where old_text has '\\ufeff' (U+FEFF"),
        ("name\tvalue", "name    value", "1 tab where old_text has 4 spaces"),
        (
            "say(\u201chello\u201d)",
            'say("hello")',
            "(U+201C LEFT DOUBLE QUOTATION MARK) where old_text has '\"'",
        ),
        ("title = 'cafe\u0301'", "title = 'caf\u00e9'", "the same letters, in NFD form"),
        ("title = 'caf\u00e9'", "title = 'cafe\u0301'", "the same letters, in NFC form"),
        ("title = '\u1112\u1161\u11ab'", "title = '\ud55c'", "the same letters, in NFD form"),
        ("x = call(a,  ", "call(a,\nlast()", "2 spaces where old_text has nothing"),
        ("if ready: p\u0430y(now) # soon", "pay(now)", "U+0430 CYRILLIC SMALL LETTER A"),
        (
            "rows = fetch(limit=10 \u2013 used) or []",
            "limit=10 - used",
            "(U+2013 EN DASH) where old_text has '-'",
        ),
        ("def total(items):", "def total(item):", "'items' where old_text has 'item'"),
    ],
)
def test_the_closest_match_names_the_difference(line, old, expected):
    message = describe_closest_match({0: ["import os", "", line, "last()"]}, old)
    assert expected in message
    assert "Line 3 has" in message and message.count("where old_text has") <= 2
    assert f":\n{line}" in message


def test_a_dissimilar_text_gets_no_differences():
    assert "old_text has" not in describe_closest_match({0: ["import os"]}, "while queue: pop()")
    assert "empty" in describe_closest_match({0: []}, "a")


def edited(text, old, new):
    return apply_splices(text, find_splices({0: MaskedText(text, Masker())}, old, new, False)[0])


@pytest.mark.parametrize(
    ("old", "new", "after"),
    [
        ("a()\n", "x()", "if c:\n    x()\n    b()  # b\nz\n"),
        ("    a()\n", "    x()", "if c:\n    x()\n    b()  # b\nz\n"),
        ("a()\n", "x()\ny()", "if c:\n    x()\n    y()\n    b()  # b\nz\n"),
        ("a()\nb()  # b\n", "x()", "if c:\n    x()\nz\n"),
        ("    a()\n    ", "    x()", "if c:\n    x()\n    b()  # b\nz\n"),
        ("a()\n  ", "x()", "if c:\n    x()\n    b()  # b\nz\n"),
        ("    a()\n    ", "", "if c:\n    b()  # b\nz\n"),
        ("a()\n", "", "if c:\n    b()  # b\nz\n"),
        ("\n    a()", "", "if c:\n    b()  # b\nz\n"),
        ("\n    a()\n", "", "if c:\n    b()  # b\nz\n"),
        ("  # b\n", "", "if c:\n    a()\n    b()\nz\n"),
        ("\nz", "y", "if c:\n    a()\n    b()  # b\ny\n"),
        ("a()\n    b()", "a(); b()", "if c:\n    a(); b()  # b\nz\n"),
        ("z\n", "z", "if c:\n    a()\n    b()  # b\nz"),
    ],
)
def test_only_lines_that_are_both_quoted_are_joined(old, new, after):
    assert edited("if c:\n    a()\n    b()  # b\nz\n", old, new) == after


def test_an_edit_that_only_drops_a_line_break_is_refused():
    with pytest.raises(ToolError, match="quote both"):
        edited("f(a,\n  b)\n", "a,\n", "a, ")


def test_no_edit_changes_a_line_that_it_does_not_quote():
    generator = random.Random(23)
    for _ in range(2000):
        lines = [generator.choice(["", "  ", "    ", "\t"]) + f"line{number}()" for number in range(5)]
        first, end = sorted(generator.sample(range(6), 2))
        old = "\n".join(lines[first:end])[generator.randrange(6) :] + generator.choice(["", "\n"])
        new = generator.choice(["", "x()", "x()\ny()", "  x()"]) + generator.choice(["", "\n"])
        try:
            after = edited("\n".join(lines) + "\n", old, new).split("\n")
        except ToolError:
            continue
        assert set(lines[:first] + lines[end:]) <= set(after), (lines, old, new)
