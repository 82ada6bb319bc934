import os
import re
from random import Random

import pytest

from indexer.common.errors import UsageError
from indexer.protocol import FindSymbol, Grep, Scope
from indexer.search.grep import grep, prefilter
from indexer.search.symbols import find_symbol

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
        (r"axb(?!\w|\s)", {}, [5]),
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


PIECES = [
    "tax",
    "Tax",
    "rate",
    "rates",
    "_",
    " ",
    "-",
    "(",
    "42",
    "é",
    "\u017fet",
    "set",
    "\u212aey",
    "key",
    "\n",
]
SYNTAX = [
    r"\b",
    r"\B",
    ".",
    ".*",
    r"\w+",
    "^",
    "$",
    "(tax|key)",
    "(?:rate)?",
    "(set)+",
    "[rt]",
    "|",
    "(?=tax)",
    "(?!key)",
]


@pytest.mark.parametrize("patterns", [40, pytest.param(400, marks=pytest.mark.slow)])
def test_every_line_that_a_pattern_matches_is_found(project, patterns):
    random = Random(0)
    texts = {f"{number}.txt": "".join(random.choices(PIECES, k=12)) + "." for number in range(60)}
    texts["long.txt"] = "a" * 11_000 + "taxkey\n"
    for path, text in texts.items():
        project.write(path, text)
    project.index.refresh()
    parts = [re.escape(piece) for piece in PIECES[:-1]] * 3 + SYNTAX
    found_some = 0
    for _ in range(patterns):
        source = "".join(random.choices(parts, k=random.randint(1, 4)))
        ignore_case, whole_word = random.random() < 0.4, random.random() < 0.3
        pattern = re.compile(
            rf"(?<!\w)(?:{source})(?!\w)" if whole_word else source, re.I if ignore_case else 0
        )
        expected = {
            (path, number)
            for path, text in texts.items()
            for number, line in enumerate(text.removesuffix("\n").split("\n"), 1)
            if pattern.search(line)
        }
        page = grep(project.index, Grep(source, limit=None, ignore_case=ignore_case, whole_word=whole_word))
        assert {(match["path"], match["line"]) for match in page["matches"]} == expected, pattern
        found_some += bool(expected)
    assert found_some > patterns / 4


@pytest.mark.parametrize(
    ("source", "read"),
    [
        ("late_fee", {"fees.py"}),
        ("ate_fe", {"fees.py", "mail.py"}),
        (r"send_\w+\(user", {"mail.py"}),
        ("(welcome|absent)_mail", {"mail.py"}),
        ("absent", set()),
    ],
)
def test_files_without_the_plain_text_of_a_pattern_are_not_read(project, source, read):
    project.write("fees.py", "def late_fee(days): ...\n")
    project.write("mail.py", "def send_welcome_mail(user, template): ...\n")
    project.write("other.py", "x = 1\n")
    project.index.refresh()
    files = prefilter(project.index.keywords.files, re.compile(source), whole_word=False)
    assert {project.index.catalog.paths[file] for file in files} == read


def test_a_name_with_no_ascii_letter_is_looked_for_everywhere(project):
    project.write("a.py", "def 合计(): ...\n")
    project.write("b.py", "合计()\n")
    project.index.refresh()
    assert find_symbol(project.index, FindSymbol("合计"))["total"] == 2


def test_a_file_that_is_read_in_a_guessed_encoding_is_named(repo, index, run):
    repo.write("names.py", "Müller = 1\n".encode() + b"# caf\xe9\n")
    repo.write("legacy.py", "Müller = 'Grüße aus Köln'\n".encode("cp1252"))
    repo.write("wide.py", "Müller = 1\n".encode("utf-16"))
    page = run("Müller")
    found = {match["path"] for match in page["matches"]}
    assert "names.py" in found or "names.py, as" in page["notice"]
    assert "guessed encoding" in page["notice"] and "legacy.py, as" in page["notice"]
    assert "wide.py" in found and "wide.py" not in page["notice"]
    assert "legacy.py" in find_symbol(index, FindSymbol("Müller"))["notice"]
    assert "notice" not in run("Müller", scope=Scope(paths=("wide.py",)))


def test_a_symbol_that_is_found_still_names_the_code_that_was_skipped(repo, index):
    repo.write("cart.py", SOURCE)
    for name in ("big.py", "big.json"):
        repo.write(name, "Cart()\n" * 160_000)
    index.refresh()
    assert "Skipped 1 file: big.py" in find_symbol(index, FindSymbol("Cart"))["notice"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read any folder")
def test_a_folder_that_cannot_be_read_is_named(repo, run):
    repo.write("closed/more.py", "Cart()\n").parent.chmod(0)
    try:
        assert "closed/, as it cannot be read" in run("Cart")["notice"]
    finally:
        (repo.root / "closed").chmod(0o755)
