import pytest

from indexer.retrieval.intent import asks_for_work, asks_how, subject_of_uses, without_asides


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
        ("Rename the internal helper kindOf to describeType", "kindOf", True),
        ("rename the total function to sum", "total", True),
        ("rename the field to name", "field", True),
        ("who calls total before saveOrder?", "total", False),
        ("where is the old_total helper used?", "old_total", False),
    ],
)
def test_the_name_whose_uses_are_needed(line, name, is_renamed):
    assert subject_of_uses(line) == (name, is_renamed)


@pytest.mark.parametrize("line", ["how is the total computed?", "remove trailing spaces from names"])
def test_a_line_that_needs_no_uses(line):
    assert subject_of_uses(line) is None


def test_how_something_works():
    assert asks_how("How does a refund work?") and asks_how("walk me through a refund")
    assert asks_how("When a card is declined, how does the order end?")
    assert not asks_how("how do I install it?") and not asks_how("where are refunds?")


def test_a_commit_subject_asks_for_work():
    assert asks_for_work("feat(cli): longer names") and asks_for_work("parser: allow tabs")
    assert not asks_for_work("error: no such file")


def test_an_order_may_follow_a_description():
    assert asks_for_work("Totals come out a cent short. Fix that.")


@pytest.mark.parametrize(
    "aside", [". Fix it and add a test.", ", with a test", ". Add a regression test; skip the docs. Thanks!"]
)
def test_words_on_how_to_work_are_left_out(aside):
    assert without_asides(f"totals aren't rounded{aside}") == "totals aren't rounded"


@pytest.mark.parametrize("line", ["add a test", "fix the rounding and add a test for negative totals"])
def test_words_on_what_to_do_are_kept(line):
    assert without_asides(line) == line
