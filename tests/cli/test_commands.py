"""The command line as scripts see it."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.repo import MC, Repo, free_port, functions

PASSAGE_KEYS = {"path", "start_line", "end_line", "symbol", "language", "score", "text"}


def test_the_json_that_is_promised(repo):
    repo.write("a.py", functions(3))
    assert repo.json("status").items() >= {"root": str(repo.root), "files": 0, "pid": None}.items()
    assert repo.json("index").items() >= {"files": 1, "chunks": 3, "embedded": 3}.items()
    assert repo.json("index")["embedded"] == 0
    assert repo.json("status").keys() >= {"root", "files", "chunks", "pending_vectors", "pid"}
    hits = repo.json("search", "-", "-k", "500", input="step_1")["results"]
    assert len(hits) == 3 and hits[0].keys() == PASSAGE_KEYS and hits[0]["symbol"] == "step_1"
    explained = repo.json("search", "step_1", "--explain")["results"][0]
    assert sum(explained["signals"].values()) == pytest.approx(explained["score"], abs=0.01)
    packed = repo.json("context", "step_1", "--budget", "400")
    assert packed["passages"][0].keys() >= PASSAGE_KEYS and packed["tokens"] <= 400
    assert (repo.json("stop"), repo.json("stop")) == ({"stopped": True}, {"stopped": False})
    assert repo.json("status").items() >= {"chunks": 3, "pending_vectors": 0, "pid": None}.items()
    assert sorted(path.name for path in repo.root.iterdir()) == [".git", "a.py"]


def test_an_empty_index_is_a_loud_warning_and_no_error(repo):
    repo.write(".gitignore", "*\n")
    assert "No file in" in repo.mc("index").stderr
    for mode in ("hybrid", "keyword", "vector"):
        assert repo.json("search", "anything", "--mode", mode) == {"results": []}


def test_filters(repo):
    for path in ("web/app/[id]/a.tsx", "web/b.ts", "api/a.py", "a.py"):
        repo.write(path, f"refund = {len(path)}\n")
    repo.mc("index")
    for mode in ("hybrid", "vector"):
        for options, expected in (
            ({"path": "web"}, {"web/app/[id]/a.tsx", "web/b.ts"}),
            ({"path": "web/app/[id]"}, {"web/app/[id]/a.tsx"}),
            ({"path": "**/*.py"}, {"api/a.py", "a.py"}),
            ({"path": "./api/", "language": "PY"}, {"api/a.py"}),
            ({"language": "typescript"}, {"web/app/[id]/a.tsx", "web/b.ts"}),
            ({"path": "web/../**/*.{ts,tsx}"}, {"web/app/[id]/a.tsx", "web/b.ts"}),
            ({"path": "app"}, {"web/app/[id]/a.tsx"}),
            ({"path": "nowhere"}, set()),
        ):
            assert set(repo.found("refund", mode=mode, **options)) == expected, options


def test_symbol_and_grep_are_complete_and_paged(repo, agent):
    repo.write("cart.py", "class Cart:\n    @property\n    def total(self): ...\n\ndef total(): ...\n")
    repo.write("uses.py", "def run():\n" + "    cart.total\n" * 120 + "    subtotal = total_2\n")
    repo.write(".gitignore", "build/\n")
    repo.write("build/out.py", "cart.total\n")
    page = repo.json("symbol", "Cart.total", "--limit", "5")
    assert [(item["symbol"], item["line"]) for item in page["definitions"]] == [("Cart.total", 3)]
    assert (page["total_uses"], len(page["uses"]), page["uses"][0]["symbol"]) == (120, 4, "run")
    assert "cart.py:5  total  def total(): ..." in repo.mc("symbol", "total").stdout
    assert "nothing was searched" in agent.use("grep", pattern="total", path="build").text
    pages = [agent.use("grep", pattern=r"cart\.tot", offset=offset).text for offset in (0, 50, 100)]
    assert (
        pages[0].startswith("120 lines in 1 file.") and "offset=50" in pages[0] and "offset" not in pages[2]
    )
    assert len({row for page in pages for row in page.split("\n") if row.startswith("uses.py")}) == 120


def test_a_pattern_that_never_ends_is_stopped(repo, agent):
    repo.write("a.txt", "a" * 60 + "b\n")
    assert "Simplify it" in agent.use("grep", pattern="(a+)+$").text
    assert "a.txt:1" in agent.use("grep", pattern="b$").text


def test_the_root_is_the_git_top_unless_a_folder_between_was_indexed(repo):
    repo.write("packages/web/src/a.py", "x = 1\n")
    assert repo.json("status", cwd="packages/web/src")["root"] == str(repo.root)
    repo.mc("index", "packages/web", "--no-wait")
    repo.mc("clean", "--all")
    assert repo.json("-C", "packages/web/src", "search", "x")["results"][0]["path"] == "src/a.py"
    assert repo.json("status", cwd="packages")["root"] == str(repo.root)


def test_a_home_folder_needs_confirming(folder):
    folder.write("a.py", "x = 1\n")
    at_home = {"HOME": str(folder.root), "HF_HUB_OFFLINE": "1"}
    for command in (["index"], ["search", "x"], ["ask", "x"]):
        assert "whole home folder" in folder.mc(*command, status=1, env=at_home).stderr
    assert folder.json("index", "--yes", env=at_home)["files"] == 1
    assert os.listdir(folder.root) == ["a.py"]  # ONNX Runtime's telemetry would leave a device id here.


def test_a_repository_cannot_configure_mc_or_replace_its_code(repo):
    repo.write(".env", "CHROMA_API_IMPL=no.such.Thing\nMC_MODEL=theirs\nchroma_server_http_port=x\n")
    for package in ("indexer", "cli", "chromadb"):
        repo.write(f"{package}/__init__.py", "raise SystemExit('imported')\n")
    assert repo.json("index", env={"CHROMA_SERVER_NOFILE": "many"})["pending_vectors"] == 0
    assert "No model answered" in repo.mc("ask", "imported").stderr


def test_with_no_embedding_model_keywords_work_and_say_why(repo, tmp_path):
    repo.write("a.py", "def refund(): ...\n")
    no_model = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    assert "could not be downloaded" in repo.mc("index", env=no_model).stderr
    done = repo.mc("search", "refund", env=no_model)
    assert "a.py:1-1" in done.stdout and "keyword only" in done.stderr
    assert repo.json("doctor", env=no_model, status=1)["ok"] is False


def test_once_downloaded_the_model_needs_no_network(repo):
    repo.write("a.py", "def refund(): ...\n")
    repo.mc("index")
    repo.mc("clean", "--all")
    assert repo.json("index", env={"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"})["embedded"] == 1
    assert repo.json("doctor")["ok"]


def test_clean_lists_and_deletes_indexes_but_no_user_data(repo, model, tmp_path, home):
    other = Repo(tmp_path / "other")
    model.says("Hello.")
    repo.mc("ask", "hi")
    other.mc("search", "x")
    other.mc("stop")
    shutil.rmtree(other.root)
    assert {row["root"]: row["deleted"] for row in repo.json("clean")["indexes"]} == {
        str(repo.root): False,
        str(other.root): True,
    }
    repo.mc("clean", ".")
    assert repo.json("clean") == {"indexes": []} and repo.json("status")["pid"] is None
    assert len(repo.json("history")["conversations"]) == 1


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["search", " "], "query is empty"),
        (["search", "x", "-k", "0"], "whole number"),
        (["search", "x", "--lang", "klingon"], "not a known language"),
        (["context", "x", "--file", "nope.py"], "is not a file"),
        (["context", "x", "--file", "a.py:9-12"], "past its end"),
        (["context", "x", "--file", "a.py:3-1"], "lines count from 1"),
        (["context", "x", "--file", "../x"], "outside the repository"),
        (["history", "--delete", ""], "id is empty"),
        (["index", "~nobody9"], "not a folder"),
        (["index", "a.py"], "not a folder"),
        (["-C", "nope", "status"], "not a folder"),
        (["ask", ""], "question is empty"),
        (["chat"], "needs a terminal"),
        (["config", "modle", "x"], "Did you mean `model`?"),
        (["config", "max_steps", "many"], "whole number"),
        (["config", "api_key", "x"], "mc auth"),
    ],
)
def test_wrong_usage_says_what_to_do(repo, arguments, told):
    repo.write("a.py", "x = 1\n")
    assert told in repo.mc(*arguments, status=2).stderr


def test_input_past_the_limit_is_refused(repo):
    assert "over the limit" in repo.mc("search", "-", input="x " * 1_500_000, status=2).stderr


def test_a_silent_pipe_gets_a_notice_and_does_not_hang(repo):
    read_end, write_end = os.pipe()
    done = subprocess.run([*MC, "ask", "hi"], cwd=repo.root, stdin=read_end, capture_output=True, text=True)
    os.close(write_end)
    os.close(read_end)
    assert done.returncode == 0 and "nothing is attached" in done.stderr


def test_settings_say_where_they_came_from(repo, home):
    file = home / "config/config.toml"
    file.parent.mkdir(parents=True)
    file.write_bytes("# Mine.\r\nMax_Steps = 5\r\nbudget = 100\r\n".encode("utf-16"))
    repo.mc("config", "allow_commands", "npm test", "pytest -k 'a, b'")
    settings = repo.json("config", env={"MC_BUDGET": "200"})["settings"]
    assert settings["max_steps"] == {"value": 5, "source": str(file)}
    assert settings["budget"] == {"value": 200, "source": "MC_BUDGET"}
    assert settings["allow_commands"]["value"] == ["npm test", "pytest -k 'a, b'"]
    assert settings["model"]["source"] == "default" and "# Mine." in file.read_text()
    file.write_text('modle = "x"\n')
    assert "no setting `modle`. Did you mean `model`?" in repo.mc("search", "x", status=1).stderr
    repo.mc("config", "modle", "--unset")
    file.write_text("model = \n")
    assert "not valid TOML" in repo.mc("config", status=1).stderr


def test_the_size_limit_can_be_raised(repo):
    repo.write("big.txt", "needle in a long line of text\n" * 100)
    assert not repo.json("status", "big.txt", env={"MC_MAX_FILE_SIZE": "1000"})["indexed"]
    assert repo.json("status", "big.txt")["indexed"]


KEYRING = """
import json, os, pathlib, keyring.backend
file = pathlib.Path(__file__).with_name("vault.json")
class Vault(keyring.backend.KeyringBackend):
    priority = 5
    def get_password(self, service, user): return json.loads(file.read_text()).get(user) if file.exists() else None
    def set_password(self, service, user, key): file.write_text(json.dumps({user: key}))
    def delete_password(self, service, user): file.unlink()
"""


def test_a_key_is_kept_in_the_keyring_and_goes_only_to_its_provider(repo, model, home, tmp_path, monkeypatch):
    assert "Set DEEPSEEK_API_KEY" in repo.mc("auth", "deepseek", input="made-up-key", status=1).stderr
    (tmp_path / "vault.py").write_text(KEYRING)  # The developer's own keyring must not be touched.
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "vault.Vault")
    monkeypatch.setenv("MC_BASE_URLS", f"deepseek={model.url},vllm={model.url}")
    assert "mc auth deepseek" in repo.mc("ask", "hi", "-m", "deepseek:m", status=1).stderr
    repo.mc("auth", "deepseek", input="made-up-key\n")
    assert repo.json("auth")["providers"]["deepseek"] == "keyring"
    model.default = "Hi."
    repo.mc("ask", "is made-up-key my key?", "-m", "deepseek:m")
    repo.mc("ask", "hi", "-m", "deepseek:m", env={"DEEPSEEK_API_KEY": "from-the-environment"})
    repo.mc("ask", "hi", "-m", "vllm:m")
    keys = [headers["Authorization"].split()[1] for headers in model.headers]
    assert keys == ["made-up-key", "from-the-environment", "none"]
    assert not [file for file in home.rglob("*") if file.is_file() and b"made-up-key" in file.read_bytes()]
