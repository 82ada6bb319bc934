import pytest

from indexer.retrieval.intent import asks_for_work, asks_how, subject_of_uses


@pytest.mark.parametrize(
    ("line", "name", "is_renamed"),
    [
        ("Who calls total?", "total", False),
        ("which functions use the method `Cart.total()`?", "Cart.total", False),
        ("list the callers of Cart::total", "Cart::total", False),
        ("is it safe to remove old_total?", "old_total", False),
        ("add a currency parameter to total", "total", False),
        ("delete old_total", "old_total", False),
        ("Please rename the function total to sum", "total", True),
    ],
)
def test_the_name_whose_uses_are_needed(line, name, is_renamed):
    assert subject_of_uses(line) == (name, is_renamed)


@pytest.mark.parametrize("line", ["how is the total computed?", "remove trailing spaces from names"])
def test_a_line_that_needs_no_uses(line):
    assert subject_of_uses(line) is None


def test_how_something_works():
    assert asks_how("How does a refund work?") and asks_how("walk me through a refund")
    assert not asks_how("how do I install it?") and not asks_how("where are refunds?")


def test_a_commit_subject_asks_for_work():
    assert asks_for_work("feat(cli): longer names") and asks_for_work("parser: allow tabs")
    assert not asks_for_work("error: no such file")
