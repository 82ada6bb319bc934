"""Which files are skipped and why, and how the others are decoded."""

import json
import os
import unicodedata

import pytest

from indexer.protocol import GetFileStatus
from indexer.service.operations import file_status
from tests.support.repo import functions


def test_each_skipped_file_has_a_reason_and_a_long_function_is_whole(repo, index, find, tmp_path):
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
        assert f"total_{line} =" in find(f"total_{line}")[0]["text"]


def test_a_name_that_is_not_utf8_does_not_stop_the_index(repo, find):
    try:
        repo.write(os.fsdecode(b"caf\xe9.py"), "odd = 1\n")
    except OSError:
        pytest.skip("this file system refuses such names")
    repo.write("a.py", "plain = 1\n")
    assert [hit["path"] for hit in find("plain odd")] == ["a.py"]


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("logo.ai", b"%PDF-1.5\n1 0 obj\n", "PDF"),
        ("old.ai", b"%!PS-Adobe-3.0\n", "PostScript"),
        ("clip.ts", b"G@\0\x10\xff\xfe" + b"video" * 50, "binary"),
        ("wide.py", "wide = 1\n".encode("utf-16-le"), "binary"),
        ("record.dat", b"name\0value\n", "binary"),
    ],
)
def test_a_file_is_judged_by_its_content(repo, index, name, data, reason):
    repo.write(name, data)
    index.refresh()
    assert reason in file_status(index, GetFileStatus(name))["reason"]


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


@pytest.mark.parametrize(
    ("path", "text", "query"),
    [
        pytest.param("sum.py", "deep_sum = " + " + ".join(["1"] * 5000) + "\n", "deep_sum", id="deep"),
        pytest.param("sum.py", "tall_sum = (1\n" + " + 1\n" * 5000 + ")\n", "tall_sum", id="tall"),
        pytest.param("spin.cbl", "x", "x", id="endless", marks=pytest.mark.slow),
    ],
)
def test_a_file_that_defeats_its_grammar_falls_back_to_lines(repo, find, path, text, query):
    repo.write(path, text)
    repo.write("fine.py", "def fine(): ...\n")
    assert find(query)[0]["path"] == path
    assert find("fine")[0]["path"] == "fine.py"


def test_a_stray_nul_leaves_text_searchable(repo, find):
    source = 'const SEPARATOR = "\0"\nfunction joinKeys() {}'
    repo.write("keys.ts", source)
    repo.write("notes.txt", "Some words. " * 20 + "\0 zebra\n")
    assert [(hit["symbol"], hit["text"]) for hit in find("joinKeys")] == [("joinKeys", source)]
    assert find("zebra")[0]["path"] == "notes.txt"
