"""Files as people save them."""

import json
import unicodedata

import pytest

SOURCE = (
    "# Calcule le prix réduit, après la remise spéciale de l'été.\ndef discounted(price):\n    return price\n"
)


def test_every_way_of_saving_gives_the_same_hit(repo, find):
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
    hits = find("spéciale")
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
def test_words_in_any_script_are_found(repo, find, text, encoding, query):
    repo.write("a.py", text.encode(encoding))
    repo.write("b.py", "other = 1\n")
    assert [(hit["path"], hit["text"]) for hit in find(query)] == [("a.py", text.rstrip())]


def test_broken_code_is_still_indexed(repo, find):
    repo.write(
        "a.py", "def f(:\n<<<<<<< HEAD\n    ours_value = 1\n=======\n    theirs_value = 2\n>>>>>>> b\n"
    )
    assert "theirs_value" in find("theirs_value")[0]["text"]


def test_a_notebook_is_indexed_by_cell_without_its_output(repo, find):
    cells = [
        {"cell_type": "markdown", "source": "# Study"},
        {"cell_type": "code", "source": ["import os\n", "def fit_curve(): ...\n"], "outputs": ["zebra"]},
    ]
    repo.write("a.ipynb", json.dumps({"cells": cells}, indent=1))
    hit = find("fit_curve")[0]
    assert (hit["cell"], hit["start_line"], hit["end_line"], hit["language"]) == (2, 1, 2, "python")
    assert not find("zebra")


def test_a_file_that_defeats_its_grammar_falls_back_to_lines(repo, find):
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
        assert find(query)[0]["path"] == path


def test_a_stray_nul_leaves_text_searchable(repo, find):
    source = 'const SEPARATOR = "\0"\nfunction joinKeys() {}'
    repo.write("keys.ts", source)
    repo.write("notes.txt", "Some words. " * 20 + "\0 zebra\n")
    assert [(hit["symbol"], hit["text"]) for hit in find("joinKeys")] == [("joinKeys", source)]
    assert find("zebra")[0]["path"] == "notes.txt"
