from agent.context.citations import check_citations
from agent.context.shown_lines import ShownLines
from agent.conversation.quotes import Quote, ShownRanges


def test_citations(tmp_path):
    ledger = ShownLines(ShownRanges(), lambda *_: ["x"] * 40)
    for path in ("src/app/main.py", "my docs/[id].md", "Makefile"):
        ledger.record(Quote(path, 10, ["x"] * 11), "")
    answer = (
        "See `src/app/main.py:12-14`, (main.py:L20), my docs/[id].md:10 and Makefile:11. Not src/app/main.py:19-25 "
        "or made/up.rs:3. Open http://localhost:5173/a.js:1 or example.com:443 at 12:30.\n```\nlog.py:7\n```"
    )
    assert [tuple(citation.values()) for citation in check_citations(answer, ledger, tmp_path)] == [
        ("src/app/main.py", 12, 14, True),
        ("src/app/main.py", 20, 20, True),
        ("my docs/[id].md", 10, 10, True),
        ("Makefile", 11, 11, True),
        ("src/app/main.py", 19, 25, False),
        ("made/up.rs", 3, 3, False),
    ]


def test_blank_lines_need_not_have_been_shown(tmp_path):
    lines = ["a", "", "b", "  ", "c", "d", ""]
    ledger = ShownLines(ShownRanges(), lambda *_: lines)
    for number in (1, 3, 6):
        ledger.record(Quote("a.py", number, [lines[number - 1]]), "")
    verified = {"1-3": True, "2-4": True, "6-7": True, "1-6": False, "2": False, "6-8": False, "3-1": False}
    for cited, expected in verified.items():
        assert [item["verified"] for item in check_citations(f"a.py:{cited}", ledger, tmp_path)] == [expected]


def test_a_citation_from_line_zero_does_not_verify_unshown_lines(tmp_path):
    lines = ["x"] * 9
    shown_lines = ShownLines(ShownRanges(), lambda *_: lines)
    shown_lines.record(Quote("a.py", 3, lines[2:5]), "part")
    assert [item["verified"] for item in check_citations("a.py:0-5", shown_lines, tmp_path)] == [False]
