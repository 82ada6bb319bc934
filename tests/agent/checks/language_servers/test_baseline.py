"""In these texts, `!name` marks an error with that message."""

import re

import pytest

from agent.checks.language_servers.baseline import CheckedFile, CheckedText, Diagnostic, ErrorBaseline


def version(text):
    lines = text.split(";")
    diagnostics = [
        Diagnostic(number, found.start(), "code", found[1])
        for number, line in enumerate(lines)
        for found in re.finditer(r"!(\w+)", line)
    ]
    return CheckedText("\n".join(lines), diagnostics)


def caused(baseline, **files):
    checked = [CheckedFile(path, version(old), version(new)) for path, (old, new) in files.items()]
    return [(error.path, error.diagnostic.line) for error in baseline.new_errors(checked)]


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        ("a;!x", "new;new;a;!x", []),
        ("a;f(!x);b", "a;g(1, !x);b", []),
        ("!x;a;b;c", "a;b;c;  !x", []),
        ("a;!x", "!x;a;!x", [0]),
        ("a;!x;b", "a;!x !y;b", [1]),
        ("a;!x;b", "a;!y;b", [1]),
        ("f(!x);a;b", "a;b;g(!x)", [2]),
    ],
)
def test_an_old_error_is_recognised_and_hides_no_new_one(before, after, lines):
    assert caused(ErrorBaseline(), a=(before, after)) == [("a", line) for line in lines]


def test_an_old_error_that_moves_to_another_file_is_old():
    assert caused(ErrorBaseline(), a=("one;!x", "one"), b=("", "!x;!y")) == [("b", 1)]


def test_an_old_error_that_a_syntax_error_hid_is_still_old():
    baseline = ErrorBaseline()
    assert caused(baseline, a=("a;!x", "!syntax;x")) == [("a", 0)]
    assert caused(baseline, a=("!syntax;x", "!y;!x")) == [("a", 0)]


def test_an_old_error_with_a_new_message_is_old_and_one_past_the_end_is_kept():
    before = CheckedText("f(a)\n", [Diagnostic(0, 2, "argument", "not a Cart")])
    after = CheckedText(
        "f(a)\n", [Diagnostic(0, 2, "argument", "not a Basket"), Diagnostic(9, 0, "syntax", "no end")]
    )
    (error,) = ErrorBaseline().new_errors([CheckedFile("a", before, after)])
    assert error.diagnostic.message == "no end"
