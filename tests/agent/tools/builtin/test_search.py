"""What the searching tools tell the model besides their hits."""

from indexer.protocol import FindSymbol, Scope
from tests.support.repo import functions


def test_an_empty_result_says_why(repo, agent):
    repo.write("settings.py", "def parse_config(): ...\n")
    repo.write("big.txt", "needle\n" * 160_000)
    assert agent.use("grep", pattern="needle").text.startswith("No matches. Skipped 1 file: big.txt")
    assert "Did you mean `parse_config`?" in agent.use("find_symbol", name="prase_config").text
    assert "the code's own words and language" in agent.use("search_code", query="在哪里解析配置").text


def test_a_folder_named_like_a_glob_is_taken_literally(repo, agent):
    for folder in ("[id]", "i"):
        repo.write(f"app/{folder}/page.ts", "const refund = 1\n")
    for result in (
        agent.use("grep", pattern="refund", path="app/[id]/*.ts"),
        agent.use("search_code", query="refund", path="app/[id]"),
    ):
        assert "app/[id]/page.ts" in result.text and "app/i/" not in result.text


def test_a_file_with_a_stray_nul_can_be_read_and_edited(repo, agent):
    repo.write("keys.ts", 'const SEPARATOR = "\0"\nconst size = 1\n')
    assert "const size = 1" in agent.use("read_file", path="keys.ts").text
    agent.use("edit_file", path="keys.ts", old_text="size = 1", new_text="size = 2")
    assert repo.read("keys.ts") == 'const SEPARATOR = "\0"\nconst size = 2\n'


def test_grep_gives_the_lines_around_each_match_once_and_pages_by_match(repo, agent):
    repo.write("a.py", "def f():\n    fee = 1\n    x = 2\n    fee = 3\n\n\n\n\nfee = 4\n")
    assert agent.use("grep", pattern="fee", context=1).text == (
        "3 lines in 1 file.\na.py:2,4 [in f]:\n1\tdef f():\n2\t    fee = 1\n3\t    x = 2\n4\t    fee = 3\n5\t\n"
        "a.py:9 [in fee]:\n8\t\n9\tfee = 4"
    )
    repo.write(
        "long.txt", "".join(f"{'needle' if at % 90 == 0 else 'hay'} {'.' * 40}\n" for at in range(900))
    )
    text = agent.use("grep", pattern="needle", context=9999).text
    assert "left out" not in text and text.endswith(f"Call again with offset={text.count('needle')}.]")


def test_a_path_matched_by_suffix_says_which_folders_were_searched(repo, agent):
    for path in ("pkg/a/tests/test_fee.py", "pkg/b/tests/unit/test_tax.py"):
        repo.write(path, "refund = 1\n")
    expected = "The root has no tests, so this searched pkg/a/tests/, pkg/b/tests/."
    assert expected in agent.use("search_code", query="refund", path="tests").text
    assert expected in agent.use("grep", pattern="absent", path="tests/").text
    assert expected in repo.client.ask(FindSymbol("refund", Scope(("tests",))))["notice"]
    for path in ("", ".", "pkg/a", "./pkg", "*.py"):
        assert "The root has no" not in agent.use("grep", pattern="refund", path=path).text


def test_search_code_gives_a_named_function_whole_and_numbered(repo, agent):
    repo.write("a.py", functions(2, lines=100))
    text = agent.use("search_code", query="step_1").text
    assert "104\tdef step_1(amount, offset):\n" in text
    assert text.count("204\t    total_99 = ") == 1


def test_a_long_matching_line_is_marked_as_cut(repo, agent):
    repo.write("a.txt", f"needle {'.' * 300}\nneedle short\n")
    _, long, short = agent.use("grep", pattern="needle").text.splitlines()
    assert long.endswith(". [cut]") and short.endswith("needle short")


def test_references_are_marked_paged_and_chosen_by_path(repo, agent):
    repo.write("a.py", "def total():\n    return 1\n")
    repo.write("b.py", "def total():\n    return 2\n")
    repo.write("c.py", "import a\n\ndef bill(x):\n    a.total()\n    x.total()\n\nbill(1)\n")
    assert agent.use("find_references", name="total", path="a.py", depth=2).text.splitlines() == [
        "3 references of total (a.py:1).",
        "c.py:4 [in bill]: a.total()",
        "c.py:5 [in bill] [possible]: x.total()",
        "c.py:7 [depth 2]: bill(1)",
    ]
    assert "a.py:1" in agent.use("find_references", name="total").text.partition("\n")[0]
    assert "a.py:1 [in total]: def total():" in agent.use("find_references", name="bill", callees=True).text
    assert "Did you mean `total`?" in agent.use("find_references", name="totla").text
    repo.write("c.py", "import a\n" + "a.total()\n" * 60)
    assert agent.use("find_references", name="a.total").text.endswith("[10 more. Call again with offset=50.]")
    assert agent.use("find_references", name="a.total", offset=50).text.count("a.total()") == 10
