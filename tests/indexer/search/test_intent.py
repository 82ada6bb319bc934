import pytest

from indexer.search.intent import is_question, requested_roles, topic_words
from indexer.search.query import Query
from tests.support.hits import contributions, paths


@pytest.mark.parametrize(
    "line",
    [
        "run the tests again",
        "Thanks, commit that!",
        "ok, go ahead",
        "rerun the linter please",
        "did it pass?",
    ],
)
def test_a_chore_has_no_topic(line):
    assert not topic_words(Query(line))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("where are refunds issued", True),
        ("When a card is declined, how does the order end?", True),
        ("can you fix the rounding?", False),
        ("totals aren't rounded", False),
    ],
)
def test_only_an_open_question_rules_out_a_change(line, expected):
    assert is_question(Query(line)) == expected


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


@pytest.mark.parametrize(
    "query", ["how the runner discovers test files", "sample rate conversion", "Fix it and add a unit test"]
)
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
