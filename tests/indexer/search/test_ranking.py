"""The signals that put a file and its chunk first."""

import pytest

from indexer.protocol import GetSignals
from indexer.search.document import code_lengths
from indexer.search.ranking import Scored, _impute_vector_scores
from indexer.search.raw_signals import raw_signals
from indexer.search.weights import FILE_WEIGHTS
from tests.support.hits import contributions, paths
from tests.support.repo import change, functions

PARSER = "def parse_invoice(text):\n    rows = text.split()\n    return rows\n"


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
    assert contributions(find("berth cannot be assigned", explain=True), "quoted").keys() == {"b.py"}


def test_a_file_name_may_abbreviate_the_query(repo, find):
    for name in ("aaa", "auth"):
        repo.write(f"{name}.py", "def check(user):\n    return user\n")
    assert paths(find("check user authentication"))[0] == "auth.py"


@pytest.mark.parametrize("query", ["haversine", "the haversine formula"])
def test_a_file_is_found_by_its_name_alone(repo, find, query):
    repo.write("geo/haversine.py", "def distance(a, b):\n    return b - a\n")
    assert paths(find(query)) == ["geo/haversine.py"]


def test_a_file_without_vectors_keeps_its_place():
    waiting = Scored(0, {"text": 2.5})
    ranked = [Scored(file, {"text": float(file), "vector": float(file)}) for file in (1, 2, 3)]
    _impute_vector_scores([waiting, *ranked], {1, 2, 3})
    assert ranked[1].score < waiting.score < ranked[2].score


def test_a_path_counts_for_less_among_many(repo, find):
    for name in "abcd":
        repo.write(f"{name}.py", PARSER)
    alone, among = (
        contributions(find(f"It fails\nSee {named}", explain=True), "mention")["a.py"]
        for named in ("a.py", "a.py b.py c.py d.py")
    )
    assert among == pytest.approx(alone / 2)


def test_a_changelog_at_the_root_is_no_shallower_than_the_source(repo, find):
    repo.write("HISTORY.md", "Changed how an invoice is parsed.\n")
    repo.write("src/billing/rows.py", PARSER)
    shallow = contributions(find("how an invoice is parsed", explain=True), "shallow")
    assert shallow["HISTORY.md"] == shallow["src/billing/rows.py"]


def test_a_file_that_changes_with_the_first_one_is_found_without_a_shared_word(repo, find):
    repo.git("init", "-q")
    for number in range(3):
        repo.write("invoice.py", f"{PARSER}# {number}\n")
        repo.write("schema.py", f"VERSION = {number}\n")
        repo.commit()
    repo.write("unrelated.py", "VERSION = 9\n")
    hits = find("Fix how an invoice is parsed\nIt loses rows.", explain=True)
    assert paths(hits) == ["invoice.py", "schema.py"]
    assert contributions(hits, "together").keys() == {"schema.py"}


def test_a_file_that_the_first_one_uses_gains(repo, find):
    repo.write("invoice.py", f"import zebra\n\n\n{PARSER}")
    for name in ("aardvark", "zebra"):
        repo.write(f"{name}.py", "def split(text):\n    return [text]\n")
    assert paths(find("Fix the text\nof a parsed invoice"))[:3] == ["invoice.py", "zebra.py", "aardvark.py"]


def test_raw_signals_times_weights_are_the_search_score(repo, index, find):
    repo.write("billing/invoice.py", "def parse_invoice(text):\n    return text\n")
    score = find("parse an invoice")[0]["score"]
    signals = raw_signals(index, GetSignals("parse an invoice"))["files"][0]["signals"]
    assert sum(FILE_WEIGHTS["question"][name] * value for name, value in signals.items()) == pytest.approx(
        score, abs=0.01
    )


REPORT = "The total is rounded twice\nA customer was charged a cent too much."


def test_a_report_finds_the_file_that_similar_commits_changed_and_follows_head(twins, find):
    assert find(REPORT)[0]["path"] == "alpha.py"
    change(twins, "omega.py", "Stop charging customers an extra cent")
    first = find(REPORT, explain=True)[0]
    assert first["path"] == "omega.py" and first["signals"]["history"] > 0
    twins.git("checkout", "-q", "HEAD~")
    assert not any("history" in hit["signals"] for hit in find(REPORT, explain=True))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('def f():\n    """One.\n    Two."""\n    return 1  # Kept.', [1, 2, 4]),
        ("/** One.\n */\nint a;\n  // Two.\n#include <b>\n#[derive(C)]", [3, 5, 6]),
        ("# One.\n-- Two.\nglob('*/*')\nx\n/* Never closed.\ny", [3, 4]),
    ],
)
def test_comments_are_distinguished_from_code(text, code):
    lengths = code_lengths(text)
    assert len(lengths) == text.count("\n") + 1
    assert [line for line, length in enumerate(lengths, 1) if length] == code


def test_a_long_report_prefers_code_to_a_comment_about_it(repo, find):
    words = "total = round(price * berth.length)\n" * 3
    repo.write("a.py", f'def fee():\n    """\n{words}"""\n')
    repo.write("b.py", f"def fee():\n    pass\n{words}")
    report = "The total is wrong\nThe price of a berth is rounded. "
    lost = contributions(find(report * 5, explain=True), "comments")
    assert lost.keys() == {"a.py"} and lost["a.py"] < 0
    assert not contributions(find(report, explain=True), "comments")


def test_a_report_is_shown_the_code_of_a_file_before_its_comments(repo, find):
    line = "total = round(price * berth.length)\n"
    repo.write("fees.py", f"# {line}" * 35 + "\n\n" + line * 35)
    assert find("The total is wrong\nThe price of a berth is rounded.")[0]["text"].startswith(line)
