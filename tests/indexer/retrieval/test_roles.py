"""Source, tests, docs, examples and config."""

import pytest

from indexer.retrieval.roles import roles_asked_for
from tests.support.hits import paths, shares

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
    assert not roles_asked_for(query)


@pytest.mark.parametrize(
    ("query", "level"),
    [
        ("Correct billing.md\nIt is wrong about an invoice.", True),
        ("It is wrong about an invoice.\nRewrite that part of the guide.", True),
        ("An invoice is wrong.\nI followed the guide. " + "And so on. " * 15, False),
    ],
)
def test_docs_are_level_with_source_in_a_report_that_means_them(repo, find, query, level):
    repo.write("invoice.py", PARSER)
    repo.write("docs/billing.md", "# Billing\n\nAn invoice.\n")
    roles = shares(find(query, explain=True), "role")
    assert (roles.get("docs/billing.md") == roles["invoice.py"]) == level


@pytest.mark.parametrize("workflow", [".github/workflows/main.yml", ".gitlab-ci.yml", ".circleci/config.yml"])
@pytest.mark.parametrize("query", ["which Go versions does CI test?", "Go version in continuous integration"])
def test_a_question_about_ci_finds_the_workflow(repo, find, workflow, query):
    repo.write(workflow, "jobs:\n  test:\n    matrix:\n      go-version: [1.22, 1.23]\n")
    repo.write("version.go", "package a\n\n// Version is the Go version under test.\nfunc Version() {}\n")
    repo.write("version_test.go", "package a\n\nfunc TestGoVersion() { Version() }\n")
    assert paths(find(query))[0] == workflow
