import pytest

from indexer.search.intent import (
    is_change_request,
    is_explanation_request,
    requested_roles,
    strip_trailing_instructions,
    usage_target,
)
from tests.support.hits import contributions, paths


@pytest.mark.parametrize(
    ("line", "name", "is_rename"),
    [
        ("Who calls total?", "total", False),
        ("which functions use the method `Cart.total()`?", "Cart.total", False),
        ("list the callers of Cart::total", "Cart::total", False),
        ("who calls (*Cart).Total?", "(*Cart).Total", False),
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
def test_a_usage_request_gives_its_target(line, name, is_rename):
    assert usage_target(line) == (name, is_rename)


@pytest.mark.parametrize("line", ["how is the total computed?", "remove trailing spaces from names"])
def test_other_requests_have_no_usage_target(line):
    assert usage_target(line) is None


def test_explanation_requests_are_recognized():
    assert is_explanation_request("How does a refund work?") and is_explanation_request(
        "walk me through a refund"
    )
    assert is_explanation_request("When a card is declined, how does the order end?")
    assert not is_explanation_request("how do I install it?") and not is_explanation_request(
        "where are refunds?"
    )


def test_a_commit_subject_is_a_change_request():
    assert is_change_request("feat(cli): longer names") and is_change_request("parser: allow tabs")
    assert not is_change_request("error: no such file")


def test_an_imperative_may_follow_a_description():
    assert is_change_request("Totals come out a cent short. Fix that.")


@pytest.mark.parametrize(
    "instruction",
    [". Fix it and add a test.", ", with a test", ". Add a regression test; skip the docs. Thanks!"],
)
def test_trailing_instructions_are_stripped(instruction):
    assert strip_trailing_instructions(f"totals aren't rounded{instruction}") == "totals aren't rounded"


@pytest.mark.parametrize("line", ["add a test", "fix the rounding and add a test for negative totals"])
def test_words_on_what_to_do_are_kept(line):
    assert strip_trailing_instructions(line) == line


PARSER = "def parse_invoice(text):\n    rows = text.split()\n    return rows\n"


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("how is an invoice parsed?", "billing/invoice.py"),
        ("parse_invoice", "billing/invoice.py"),
        ("test_parse_invoice", "tests/test_invoice.py"),
        ("tests for parse_invoice", "tests/test_invoice.py"),
        ("where is invoice parsing tested?", "tests/test_invoice.py"),
        ("invoice docs", "docs/billing.md"),
        ("documentation on parsing an invoice", "docs/billing.md"),
        ("an example of parse_invoice", "examples/run.py"),
        ("QUAYSIDE_MODE", "docs/billing.md"),
    ],
)
def test_source_comes_first_unless_the_query_wants_something_else(repo, find, query, first):
    repo.write("billing/invoice.py", PARSER)
    repo.write("billing/mode.py", "def mode():\n    return 1\n")
    repo.write("tests/test_invoice.py", "def test_parse_invoice():\n    assert parse_invoice('invoice')\n")
    repo.write("docs/billing.md", "# Billing\n\nAn invoice is parsed by parse_invoice. Set QUAYSIDE_MODE.\n")
    repo.write("examples/run.py", "print(parse_invoice('an invoice'))\n")
    assert paths(find(query))[0] == first


@pytest.mark.parametrize("query", ["how the runner discovers test files", "sample rate conversion"])
def test_a_passing_word_asks_for_nothing(query):
    assert not requested_roles(query)


@pytest.mark.parametrize(
    ("query", "is_equal"),
    [
        ("Correct billing.md\nIt is wrong about an invoice.", True),
        ("It is wrong about an invoice.\nRewrite that part of the guide.", True),
        ("An invoice is wrong.\nI followed the guide. " + "And so on. " * 15, False),
    ],
)
def test_docs_rank_like_source_in_a_report_about_them(repo, find, query, is_equal):
    repo.write("invoice.py", PARSER)
    repo.write("docs/billing.md", "# Billing\n\nAn invoice.\n")
    roles = contributions(find(query, explain=True), "role")
    assert (roles.get("docs/billing.md") == roles["invoice.py"]) == is_equal


@pytest.mark.parametrize("workflow", [".github/workflows/main.yml", ".gitlab-ci.yml", ".circleci/config.yml"])
@pytest.mark.parametrize("query", ["which Go versions does CI test?", "Go version in continuous integration"])
def test_a_question_about_ci_finds_the_workflow(repo, find, workflow, query):
    repo.write(workflow, "jobs:\n  test:\n    matrix:\n      go-version: [1.22, 1.23]\n")
    repo.write("version.go", "package a\n\n// Version is the Go version under test.\nfunc Version() {}\n")
    repo.write("version_test.go", "package a\n\nfunc TestGoVersion() { Version() }\n")
    assert paths(find(query))[0] == workflow
