"""The files that stay out of the index, and why."""

import os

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
