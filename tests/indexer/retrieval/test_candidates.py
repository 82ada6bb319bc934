"""Exact search reads only the files that can match, and loses no line by that."""

import re
from random import Random

import pytest

from indexer.api import FindSymbol, Grep
from indexer.retrieval.candidates import candidates
from indexer.retrieval.grep import grep
from indexer.retrieval.symbols import find_symbol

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


def test_every_line_that_a_pattern_matches_is_found(project):
    random = Random(0)
    texts = {f"{number}.txt": "".join(random.choices(PIECES, k=12)) + "." for number in range(60)}
    texts["long.txt"] = "a" * 11_000 + "taxkey\n"
    for path, text in texts.items():
        project.write(path, text)
    project.index.refresh()
    parts = [re.escape(piece) for piece in PIECES[:-1]] * 3 + SYNTAX
    found_some = 0
    for _ in range(400):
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
    assert found_some > 100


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
    files = candidates(project.index.keywords.files, source, 0, whole_word=False)
    assert {project.index.catalog.paths[file] for file in files} == read


def test_a_name_with_no_ascii_letter_is_looked_for_everywhere(project):
    project.write("a.py", "def 合计(): ...\n")
    project.write("b.py", "合计()\n")
    project.index.refresh()
    assert find_symbol(project.index, FindSymbol("合计"))["total"] == 2
