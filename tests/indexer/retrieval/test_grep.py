import pytest

from indexer.api import Grep, Scope
from indexer.base.errors import UsageError
from indexer.retrieval.grep import grep

SOURCE = "class Cart:\n    def total(self):\n        return é + subtotal(Total)\nx = a.b\ny = axb\n"


@pytest.fixture
def run(repo, index):
    repo.write("cart.py", SOURCE)

    def run(pattern, **options):
        index.refresh()
        return grep(index, Grep(pattern, **options))

    return run


@pytest.mark.parametrize(
    ("pattern", "options", "lines"),
    [
        ("total", {}, [2, 3]),
        ("total", {"whole_word": True}, [2]),
        ("total", {"whole_word": True, "ignore_case": True}, [2, 3]),
        ("(?i)cart|sub", {"whole_word": True}, [1]),
        ("a.b", {}, [4, 5]),
        ("a.b", {"fixed": True}, [4]),
        ("total(", {"fixed": True}, [2, 3]),
        (r"\Ax.*b\Z", {}, [4]),
        (r"axb(?!\s)", {}, [5]),
    ],
)
def test_flags(run, pattern, options, lines):
    assert [match["line"] for match in run(pattern, **options)["matches"]] == lines


def test_a_match_has_its_symbol_and_on_request_its_column_and_context(run):
    match = {"path": "cart.py", "line": 3, "symbol": "Cart.total", "text": SOURCE.split("\n")[2]}
    assert run("sub") == {"matches": [match], "total": 1, "files": 1, "skipped": []}
    more = {"column": 21, "before": ["    def total(self):"], "after": ["x = a.b"]}
    assert run("sub", columns=True, context=1)["matches"] == [match | more]


def test_what_was_skipped_is_named_and_a_large_file_first(repo, run):
    repo.write("logs/zebra.log", "needle\n" * 160_000)
    for name in ("a.png", "b.png", "c.png", "yarn.lock"):
        repo.write(name, b"\x89PNG\0")
    page = run("needle")
    assert len(page["skipped"]) == 5 and "over the limit" in page["skipped"][0]["reason"]
    assert page["notice"].startswith("Skipped 5 files: logs/zebra.log") and "2 more" in page["notice"]
    assert run("needle", scope=Scope(paths=("*.py",)))["skipped"] == []
    with pytest.raises(UsageError, match=r"nothing was searched.*zebra\.log.*max_file_size"):
        run("needle", scope=Scope(paths=("logs",)))


@pytest.mark.parametrize(
    ("pattern", "advice"), [("total(", "-F"), ("", "1 to"), ("a\nb", "one line"), ("[[:digit:]]", r"\\d")]
)
def test_a_bad_pattern_gets_advice(run, pattern, advice):
    with pytest.raises(UsageError, match=advice):
        run(pattern)
