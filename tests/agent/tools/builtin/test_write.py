import json

import pytest

from tests.support.model import call

GBK = "# 这个函数用来计算订单的总价格并且返回结果\nx = 1\n".encode("gbk")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (GBK, "x = 1", "x = 2", GBK.replace(b"x = 1", b"x = 2")),
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nB", b"a\r\nB\r\nc\r\n"),
        (b"a\nb\n", "a\r\nb", "a\r\nB\r\nC", b"a\nB\nC\n"),
        (b"a\r\nb\nc\r\nd", "a\nb\nc\nd", "a\nb\nc\nD", b"a\r\nb\nc\r\nD"),
        (b"\xef\xbb\xbfa = 1", "1", "2", b"\xef\xbb\xbfa = 2"),
        ("a\r\né\r\n".encode("utf-16"), "é", "è\nz", "a\r\nè\r\nz\r\n".encode("utf-16")),
        (
            b"if x:\n    a()\n    b()\n",
            "a()\nb()",
            "a()\nif y:\n    c()",
            b"if x:\n    a()\n    if y:\n        c()\n",
        ),
        (b"if x:\n    a()\nz()\n", "a()", "a()\nb()", b"if x:\n    a()\n    b()\nz()\n"),
        (b"if x:\n    a()\n", "a()", "a()\n    b()", b"if x:\n    a()\n    b()\n"),
        (b"{\n        a()\n}\n", "    a()", "    a()\n    b()", b"{\n        a()\n        b()\n}\n"),
        (b"a()\nb()\n", "  a()\n  b()\n", "  b()\n", b"b()\n"),
        (b"{\n\ta()  \n\tb()\n}\n", "a()\nb()", "c()\nd()", b"{\n\tc()\n\td()\n}\n"),
    ],
)
def test_an_edit_keeps_every_other_byte(repo, agent, before, old, new, after):
    file = repo.write("a.txt", before)
    file.chmod(0o751)
    assert not agent.use("edit_file", path="a.txt", old_text=old, new_text=new).error
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (after, 0o751)


@pytest.mark.parametrize(
    ("before", "old", "new", "expected"),
    [
        ("x = 1\ny = 2\nx = 1  # again\n", "x = 1", "x = 3", "1: x = 1\n3: x = 1  # again"),
        ("aaa\n", "aa", "b", "matches 2 places"),
        (
            "import os\n\ndef total(items):\n    pass\n",
            "def totl(item):",
            "",
            "lines 3-3:\ndef total(items):",
        ),
        ("a = 1\n", "1\ta = 1", "a = 2", "Leave out read_file's line numbers"),
        ("def f():\n    a()\n", "a()", "a()\n\nb()", "Start both texts with their indentation"),
        ("svc:\n  port: 1\n", "port: 1", "http:\n  port: 1", "Start both texts with their indentation"),
        ("# Größe\nx = 1\n".encode("cp1252"), "1", "'ñ'", "only guessed"),
        ("a = 1\n", "", "b", "old_text is empty"),
        ("{\n\ta()\n\tb()\n}\n", "a()\nb()", "if x:\n  b()", "exact indentation"),
        ("a\nb\n", "a", "a\n# ... existing code ...", "is a placeholder"),
        (
            "# Функция вычисляет полную стоимость заказа\nx = 1\n".encode("cp1251"),
            "x = 1",
            "x = '😀'",
            "only guessed",
        ),
        (b"a\0b", "a", "c", "binary"),
    ],
)
def test_a_refusal_says_what_is_needed_and_changes_nothing(repo, agent, before, old, new, expected):
    file = repo.write("a.py", before)
    original = file.read_bytes()
    result = agent.use("edit_file", path="a.py", old_text=old, new_text=new)
    assert result.error and expected in result.text
    assert file.read_bytes() == original


def test_replace_all(repo, agent):
    repo.write("a.py", "f(f(1))\r\nf(2)\n")
    agent.use("edit_file", path="a.py", old_text="f(", new_text="g(", replace_all=True)
    assert repo.read("a.py") == "g(g(1))\r\ng(2)\n"


def test_a_notebook_is_edited_by_its_cells_text(repo, agent):
    repo.write(
        "n.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": ["x = 1\n", "y = 'é'"]}]}, indent=1)
    )
    assert not agent.use("edit_file", path="n.ipynb", old_text="1\ny = 'é'", new_text='"a"\nz = 3').error
    assert agent.use("read_file", path="n.ipynb").text == '[cell 1]\n1\tx = "a"\n2\tz = 3'
    assert (
        "invalid as JSON" in agent.use("edit_file", path="n.ipynb", old_text='"cells": [', new_text="").text
    )


def test_write_makes_folders_and_an_overwrite_keeps_the_encoding_and_line_endings(repo, agent):
    agent.use("write_file", path="new/deep/a.py", content="x = 1\n")
    assert repo.read("new/deep/a.py") == "x = 1\n"
    file = repo.write("b.txt", "one\r\ntwo\r\n".encode("utf-16"))
    agent.use("read_file", path="b.txt")
    agent.use("write_file", path="b.txt", content="one\n2\nthree\n")
    assert file.read_bytes() == "one\r\n2\r\nthree\r\n".encode("utf-16")


def test_an_overwrite_needs_a_whole_and_current_read(repo, agent):
    def overwrite(content="new\n"):
        return agent.use("write_file", path="a.py", content=content).text

    repo.write("a.py", "one\ntwo\n")
    assert "not read" in overwrite()
    agent.use("read_file", path="a.py", end_line=1)
    assert "not read" in overwrite()
    agent.use("read_file", path="a.py", start_line=2)
    repo.write("a.py", "one\ntwo\nthe user's line\n")
    assert "changed since" in overwrite()
    agent.use("read_file", path="a.py")
    for fragment in (
        "# ... rest of the file unchanged ...",
        "// ... existing code ...",
        "<!-- rest remains the same -->",
    ):
        assert "is a placeholder" in overwrite(f"ONE\n{fragment}\n")
    assert repo.read("a.py") == "one\ntwo\nthe user's line\n"
    assert "Changed" in overwrite("# The rest of the file is parsed lazily.\n")


def test_a_read_counts_only_once_the_model_has_seen_the_whole_file(repo, model, start_agent):
    repo.write("a.txt", "mine\n")
    repo.write("wide.txt", "x" * 9000 + "\n")
    read, write = call("read_file", path="a.txt"), call("write_file", path="a.txt", content="new\n")
    model.says(
        [read, write, call("read_file", path="wide.txt")], call("write_file", path="wide.txt", content="x")
    )
    model.says(write, "Done.")
    start_agent(budget=1).ask("go")
    assert ["Refused" in result for result in model.results()] == [False, True, False, True, False]


@pytest.mark.parametrize(
    ("path", "content"),
    [("package.json", {"name": "café", "private": True}), ("a/IDS.JSON", ["one"]), (".babelrc", {})],
)
def test_a_json_files_content_may_come_as_a_value(repo, agent, path, content):
    assert not agent.use("write_file", path=path, content=content).error
    assert repo.read(path) == json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def test_an_object_is_not_written_to_a_file_that_is_not_json(repo, agent):
    assert "must be a string" in agent.use("write_file", path="a.py", content={"text": "x = 1"}).text


@pytest.mark.parametrize("bom", [b"", b"\xef\xbb\xbf"])
def test_utf8_with_a_stray_byte_is_searched_read_and_edited_as_utf8(repo, agent, bom):
    data = bom + "name = 'Müller'\r\n".encode() + b"# caf\xe9\r\nx = 1\r\n"
    repo.write("a.py", data)
    assert "name = 'Müller'" in repo.mc("grep", "Müller").stdout
    assert "1\tname = 'Müller'\n2\t# caf\ufffd" in agent.use("read_file", path="a.py").text
    old = "Müller'\n# caf\ufffd\nx = 1"
    assert agent.use("edit_file", path="a.py", old_text=old, new_text="A" + old + "0").error
    assert not agent.use("edit_file", path="a.py", old_text=old, new_text=old + "0").error
    assert (repo.root / "a.py").read_bytes() == data.replace(b"1", b"10")
