import json

import pytest

from agent.review.findings import ReviewFinding, parse_findings, rank_findings
from tests.support.reviews import NONE, finding, findings

ONE = findings(finding("a.py", 3, end_line=5))


@pytest.mark.parametrize(
    "reply",
    [
        ONE,
        f"Here is my review.\n```json\n{ONE}\n```\nI hope {{that}} helps.",
        json.dumps([finding("a.py", "3-5")]),
        f"```json\n{json.dumps([finding('a.py:3-5', None, 'Critical')])}\n```",
        findings(
            {"severity": "HIGH", "file": "a.py", "start_line": "L3", "end_line": 5, "body": "It breaks"}
        ),
        f"{NONE}\nOn second thought:\n{ONE}",
    ],
)
def test_the_form_of_a_reply_is_forgiven(reply):
    assert parse_findings(reply) == [ReviewFinding("high", "It breaks", "", "a.py", 3, 5)]


@pytest.mark.parametrize("reply", [NONE, "[]", f"All is well.\n```json\n{NONE}\n```"])
def test_an_empty_list_means_no_findings(reply):
    assert parse_findings(reply) == []


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Looks good to me.",
        "The function now returns [] for an empty cart, which is wrong.",
        "{}",
        '{"findings": null}',
        '{"findings": "see above"}',
        '{"findings": ["a.py is wrong"]}',
        '{"findings": [{}]}',
        ONE[:-10],
        f"{NONE} {ONE[:-10]}",
        f"a.py:3 divides by zero.\n{NONE}",
        findings(finding("a.py", 3), finding("a.py", "somewhere")),
        findings(finding("a.py", -3)),
        findings(finding("a\0.py", 3)),
        findings(finding("", 1, "high|medium|low", "", detail="what goes wrong")),
        pytest.param('{"findings": ' + "[" * 100_000, id="deep"),
    ],
)
def test_a_doubtful_reply_is_not_read(reply):
    assert parse_findings(reply) is None


def test_odd_fields_lose_nothing():
    long = "word " * 100 + "end"
    first, second = parse_findings(findings(finding("a.py", 0, "odd", long), finding("", 9, end_line=2)))
    assert (first.severity, first.start_line, first.detail) == ("medium", None, long)
    assert len(first.title) < 210
    assert (second.start_line, second.end_line) == (9, 9)


def test_findings_are_ranked_and_come_once():
    low = ReviewFinding("low", "Slow", "", "a.py", 1, 1, verified=True)
    doubtful = ReviewFinding("high", "Invented", "", "a.py", 2, 2)
    sure = ReviewFinding("high", "Crash", "", "z.py", 9, 9, verified=True)
    again = ReviewFinding("medium", "crash", "", "z.py", 9, 10, verified=True)
    assert rank_findings([again, low, doubtful, sure]) == [sure, doubtful, low]
