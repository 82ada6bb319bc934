"""Files as people save them, and the ones that stay out."""

import json
import os
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.api import GetFileStatus, Search
from indexer.retrieval.search import search
from indexer.service.operations import file_status
from tests.support.repo import functions

SOURCE = (
    "# Calcule le prix réduit, après la remise spéciale de l'été.\ndef discounted(price):\n    return price\n"
)


def find(index, query):
    index.refresh()
    return search(index, Search(query, mode="keyword"))["results"]


def test_every_way_of_saving_gives_the_same_hit(repo, index):
    forms = {
        "clean.py": SOURCE.encode(),
        "bom.py": SOURCE.encode("utf-8-sig"),
        "crlf.py": SOURCE.replace("\n", "\r\n").encode(),
        "cr.py": SOURCE.replace("\n", "\r").encode(),
        "utf16.py": SOURCE.encode("utf-16"),
        "utf16be.py": b"\xfe\xff" + SOURCE.encode("utf-16-be"),
        "cp1252.py": SOURCE.encode("cp1252"),
        "no_newline.py": SOURCE.rstrip().encode(),
        "UPPER.PY": SOURCE.encode(),
        "my files/цена 价格.py": SOURCE.encode(),
    }
    for name, data in forms.items():
        repo.write(name, data)
    hits = find(index, "spéciale")
    assert {hit["path"] for hit in hits} == forms.keys()
    assert {(hit["start_line"], hit["end_line"], hit["symbol"], hit["text"]) for hit in hits} == {
        (1, 3, "discounted", SOURCE.rstrip())
    }


@pytest.mark.parametrize(
    ("text", "encoding", "query"),
    [
        ("# 这个函数用来计算订单的总价格，并且返回结果\nx = 1\n", "gbk", "价格"),  # noqa: RUF001
        ("# この関数は注文の合計金額を計算して、結果を返します\nx = 1\n", "shift_jis", "合計金額"),
        ("# 주문의 총액을 계산합니다\n", "utf-8", "총액"),
        (unicodedata.normalize("NFD", "# Le café est prêt\n"), "utf-8", "café"),
        ("# Le café est prêt\n", "utf-8", "CAFE"),
        ("# Вычисляет Стоимость\n", "utf-8", "стоимость"),
    ],
)
def test_words_in_any_script_are_found(repo, index, text, encoding, query):
    repo.write("a.py", text.encode(encoding))
    repo.write("b.py", "other = 1\n")
    assert [(hit["path"], hit["text"]) for hit in find(index, query)] == [("a.py", text.rstrip())]


def test_broken_code_is_still_indexed(repo, index):
    repo.write(
        "a.py", "def f(:\n<<<<<<< HEAD\n    ours_value = 1\n=======\n    theirs_value = 2\n>>>>>>> b\n"
    )
    assert "theirs_value" in find(index, "theirs_value")[0]["text"]


def test_a_notebook_is_indexed_by_cell_without_its_output(repo, index):
    cells = [
        {"cell_type": "markdown", "source": "# Study"},
        {"cell_type": "code", "source": ["import os\n", "def fit_curve(): ...\n"], "outputs": ["zebra"]},
    ]
    repo.write("a.ipynb", json.dumps({"cells": cells}, indent=1))
    hit = find(index, "fit_curve")[0]
    assert (hit["cell"], hit["start_line"], hit["end_line"], hit["language"]) == (2, 1, 2, "python")
    assert not find(index, "zebra")


def test_a_file_that_defeats_its_grammar_falls_back_to_lines(repo, index):
    repo.write("sum.py", "deep_sum = " + " + ".join(["1"] * 5000) + "\n")
    repo.write("sum_lines.py", "tall_sum = (1\n" + " + 1\n" * 5000 + ")\n")
    repo.write("spin.cbl", "x")
    repo.write("fine.py", "def fine(): ...\n")
    for query, path in {
        "deep_sum": "sum.py",
        "tall_sum": "sum_lines.py",
        "x": "spin.cbl",
        "fine": "fine.py",
    }.items():
        assert find(index, query)[0]["path"] == path


def test_each_skipped_file_has_a_reason_and_a_long_function_is_whole(repo, index, tmp_path):
    repo.write("bundle.js", "var a=1;" * 25_000)
    os.truncate(repo.write("dump.sql", ""), 2 * 1024**3)
    repo.write("long.py", functions(1, lines=2000))
    for name in ("yarn.lock", ".env", ".ENV.local", "id_rsa", "site.pem", ".env.example", "a.py~", "out.log"):
        repo.write(name, "A=1\n")
    repo.write("logo.png", b"\x89PNG\0\0")
    repo.write(".gitignore", "*.log\n")
    repo.write(".mcignore", "private.txt\n")
    repo.write("private.txt", "text")
    (tmp_path / "outside.py").write_text("outside = 1\n")
    (repo.root / "link.py").symlink_to(tmp_path / "outside.py")
    os.mkfifo(repo.root / "pipe")
    index.refresh()
    reasons = {
        "bundle.js": "minified",
        "dump.sql": "over the limit of 1,000,000 (max_file_size)",
        "yarn.lock": "lock file",
        ".env": "`.env` file",
        ".ENV.local": "`.env` file",
        "id_rsa": "key",
        "site.pem": "key",
        "a.py~": "temporary",
        "logo.png": "binary",
        "out.log": ".gitignore:1:*.log",
        "private.txt": ".mcignore",
        "link.py": "leaves the root",
        "pipe": "not a regular file",
        "missing.py": "does not exist",
    }
    for path, reason in reasons.items():
        assert reason in file_status(index, GetFileStatus(path))["reason"], path
    assert file_status(index, GetFileStatus(".env.example"))["indexed"]
    for line in (0, 777, 1999):
        assert f"total_{line} =" in find(index, f"total_{line}")[0]["text"]


def test_a_name_that_is_not_utf8_does_not_stop_the_index(repo, index):
    try:
        repo.write(os.fsdecode(b"caf\xe9.py"), "odd = 1\n")
    except OSError:
        pytest.skip("this file system refuses such names")
    repo.write("a.py", "plain = 1\n")
    assert [hit["path"] for hit in find(index, "plain odd")] == ["a.py"]


@settings(max_examples=60)
@given(st.text(st.sampled_from("()[]{}\"'`:*?+-^~!\\/<>=&|%_.,;$#@ \n\0\ud800é价"), max_size=20))
def test_a_query_may_hold_any_punctuation(repo, index, noise):
    repo.write("a.py", "def refund(): ...\n")
    assert find(index, f"{noise} refund {noise} AND OR")[0]["path"] == "a.py"
