"""How a query is parsed."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.search.query import Query

PARSER = "def parse_invoice(text):\n    rows = text.split()\n    return rows\n"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Rails::Engine", "symbol"),
        ("how it boots", "question"),
        ("Bug\nIt fails", "report"),
        ("a " * 50, "report"),
        ("Please fix the rounding of totals", "question"),
        ("what happens when a payment fails?", "question"),
        ("broken", "symbol"),
        ("fixed berth fees", "question"),
    ],
)
def test_kinds_of_query(text, kind):
    assert Query.parse(text).kind == kind


def test_a_report_is_embedded_by_its_prose_and_a_snippet_by_its_code():
    code = "```\nraise BerthTaken\n```"
    report = Query.parse(f"# Two ships get one berth\n{code}\n" + "It happens at night. " * 5)
    assert report.embedding_text == "two ships get one berth\n" + " ".join(["it happens at night"] * 5)
    assert Query.parse(f"Why?\n{code}").embedding_text == "why\nraise berth taken"


@pytest.mark.parametrize(
    "query", ["(((", '"', "foo(bar AND", "a\nb", "x.rb:" + "9" * 5000, "a." * 90_000], ids=len
)
def test_odd_queries_are_answered(repo, find, query):
    repo.write("billing.py", PARSER)
    assert find(query, limit=10**8) == []


@settings(max_examples=60)
@given(st.text(st.sampled_from("()[]{}\"'`:*?+-^~!\\/<>=&|%_.,;$#@ \n\0\ud800é价"), max_size=20))
def test_a_query_may_hold_any_punctuation(repo, find, noise):
    repo.write("a.py", "def refund(): ...\n")
    assert find(f"{noise} refund {noise} AND OR", mode="keyword")[0]["path"] == "a.py"
