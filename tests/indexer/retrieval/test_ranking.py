import subprocess
import sys

import pytest

from indexer.retrieval.comments import code_lengths
from indexer.retrieval.query import Query
from indexer.retrieval.ranking import Ranked, _estimate_missing_vectors
from indexer.retrieval.roles import roles_asked_for
from tests.support.repo import functions

PARSER = "def parse_invoice(text):\n    rows = text.split()\n    return rows\n"


def paths(results):
    return [hit["path"] for hit in results]


def shares(results, signal):
    return {hit["path"]: hit["signals"][signal] for hit in results if signal in hit["signals"]}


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


def test_a_definition_beats_its_many_uses(repo, find):
    repo.write("a.py", "Ledger(Ledger(Ledger()))\n")
    repo.write("b.py", functions(2) + "\n\nclass Ledger:\n    total = 0\n    rows = []\n")
    first = find("Ledger")[0]
    assert first["path"] == "b.py" and "class Ledger" in first["text"]


def test_a_traceback_from_another_machine_finds_its_file_and_line(repo, find):
    for package in ("alpha", "omega"):
        repo.write(f"src/{package}/steps.py", functions(6))
    first = find('It crashes\n  File "C:\\env\\site-packages\\omega\\steps.py", line 140\nTypeError: amount')[
        0
    ]
    assert first["path"] == "src/omega/steps.py"
    assert first["start_line"] <= 140 <= first["end_line"]


def test_a_quoted_message_finds_where_it_is_raised(repo, find):
    repo.write("a.py", "# berth, assigned, vessel: no, for, is\n")
    repo.write("b.py", "def run(name):\n    raise Failure(f'no berth is assigned for vessel {name}')\n")
    assert paths(find("It stops\nValueError: no berth is assigned for vessel Ada"))[0] == "b.py"


def test_a_bare_message_that_sounds_like_a_report_is_still_a_quote(repo, find):
    repo.write("a.py", "# assigned, berth, be: cannot\n")
    repo.write("b.py", "MESSAGE = 'berth cannot be assigned'\n")
    assert shares(find("berth cannot be assigned", explain=True), "quoted").keys() == {"b.py"}


def test_a_file_name_may_abbreviate_the_query(repo, find):
    for name in ("aaa", "auth"):
        repo.write(f"{name}.py", "def check(user):\n    return user\n")
    assert paths(find("check user authentication"))[0] == "auth.py"


@pytest.mark.parametrize("query", ["haversine", "the haversine formula"])
def test_a_file_is_found_by_its_name_alone(repo, find, query):
    repo.write("geo/haversine.py", "def distance(a, b):\n    return b - a\n")
    assert paths(find(query)) == ["geo/haversine.py"]


def test_each_good_file_shows_before_any_repeats(repo, find):
    for name in "abc":
        repo.write(f"{name}.py", functions(4))
    results = find("amount offset", limit=12)
    assert sorted(paths(results)[:3]) == ["a.py", "b.py", "c.py"]
    assert len({(hit["path"], hit["start_line"]) for hit in results}) == 12


def test_explained_shares_add_up_to_the_score(repo, find):
    repo.write("steps.py", functions(3))
    results = find("step amount", explain=True)
    assert "repeat" in results[1]["signals"]
    for hit in results:
        assert sum(hit["signals"].values()) == pytest.approx(hit["score"], abs=0.01)


def test_a_file_without_vectors_keeps_its_place():
    waiting = Ranked(0, {"text": 2.5})
    ranked = [Ranked(file, {"text": float(file), "vector": float(file)}) for file in (1, 2, 3)]
    _estimate_missing_vectors([waiting, *ranked], {1, 2, 3})
    assert ranked[1].score < waiting.score < ranked[2].score


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Rails::Engine", "symbol"),
        ("how it boots", "question"),
        ("Bug\nIt fails", "report"),
        ("a " * 50, "report"),
        ("Please fix the rounding of totals", "report"),
        ("totals aren't rounded", "report"),
        ("what happens when a payment fails?", "question"),
        ("fixed berth fees", "question"),
    ],
)
def test_kinds_of_query(text, kind):
    assert Query.parse(text).kind == kind


def test_a_report_is_embedded_by_its_prose_and_a_snippet_by_its_code():
    code = "```\nraise BerthTaken\n```"
    report = Query.parse(f"# Two ships get one berth\n{code}\n" + "It happens at night. " * 5)
    assert report.sentence == "two ships get one berth" + " it happens at night" * 5
    assert Query.parse(f"Why?\n{code}").sentence == "why raise berth taken"


@pytest.mark.parametrize(
    "query", ["(((", '"', "foo(bar AND", "a\nb", "x.rb:" + "9" * 5000, "a." * 90_000], ids=len
)
def test_odd_queries_are_answered(repo, find, query):
    repo.write("billing.py", PARSER)
    assert find(query, limit=10**8) == []


def test_the_service_does_not_import_numpy():
    check = "import sys, indexer.service.server; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('def f():\n    """One.\n    Two."""\n    return 1  # Kept.', [1, 2, 4]),
        ("/** One.\n */\nint a;\n  // Two.\n#include <b>\n#[derive(C)]", [3, 5, 6]),
        ("# One.\n-- Two.\nglob('*/*')\nx\n/* Never closed.\ny", [3, 4]),
    ],
)
def test_comments_are_told_from_code(text, code):
    lengths = code_lengths(text)
    assert len(lengths) == text.count("\n") + 1
    assert [line for line, length in enumerate(lengths, 1) if length] == code


def test_a_long_report_prefers_code_to_a_comment_about_it(repo, find):
    words = "total = round(price * berth.length)\n" * 3
    repo.write("a.py", f'def fee():\n    """\n{words}"""\n')
    repo.write("b.py", f"def fee():\n    pass\n{words}")
    report = "The total is wrong\nThe price of a berth is rounded. "
    lost = shares(find(report * 5, explain=True), "comments")
    assert lost.keys() == {"a.py"} and lost["a.py"] < 0
    assert not shares(find(report, explain=True), "comments")


def test_a_report_is_shown_the_code_of_a_file_before_its_comments(repo, find):
    line = "total = round(price * berth.length)\n"
    repo.write("fees.py", f"# {line}" * 35 + "\n\n" + line * 35)
    assert find("The total is wrong\nThe price of a berth is rounded.")[0]["text"].startswith(line)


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


def test_a_path_counts_for_less_among_many(repo, find):
    for name in "abcd":
        repo.write(f"{name}.py", PARSER)
    alone, among = (
        shares(find(f"It fails\nSee {named}", explain=True), "mention")["a.py"]
        for named in ("a.py", "a.py b.py c.py d.py")
    )
    assert among == pytest.approx(alone / 2)


def test_a_changelog_at_the_root_is_no_shallower_than_the_source(repo, find):
    repo.write("HISTORY.md", "Changed how an invoice is parsed.\n")
    repo.write("src/billing/rows.py", PARSER)
    shallow = shares(find("how an invoice is parsed", explain=True), "shallow")
    assert shallow["HISTORY.md"] == shallow["src/billing/rows.py"]
