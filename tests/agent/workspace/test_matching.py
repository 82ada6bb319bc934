import pytest

from agent.workspace.matching import describe_closest_match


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
