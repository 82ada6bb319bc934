"""What is sent to a completion model, in which form, and what becomes of its reply."""

import asyncio
import os
import threading
import time

import pytest

from agent.completion.buffer import EditorBuffer
from agent.completion.completer import InlineCompleter
from indexer.common.secrets.masking import MASK
from indexer.common.settings import write_setting
from tests.support.completion import CURSOR, Infill, text_event
from tests.support.model import Events, Http
from tests.support.repo import free_port, wait_until

TOKEN = "ghp_" + "a1B2c3D4e5" * 4
PASSWORD = "Zq8vLm2xKp9w4Tn7"


class Typist:
    def __init__(self, repo):
        self.root = repo.root
        self.warnings = []
        self.runner = asyncio.Runner()
        self.completer = InlineCompleter(repo.root, self.warnings.append)

    def at(self, marked, path="shop.py"):
        before, after = marked.split(CURSOR)
        return self.runner.run(self.completer.suggest(EditorBuffer(str(self.root / path), before, after)))


@pytest.fixture
def typist(repo, model, monkeypatch):
    """Its buffers are over the size for which the index is asked, so that no service need start."""
    monkeypatch.setenv("MC_COMPLETION_MODEL", "coder")
    monkeypatch.setenv("MC_MAX_FILE_SIZE", "1")
    monkeypatch.setenv("SHOP_API_KEY", PASSWORD[::-1])
    repo.write("shop.py", "")
    typist = Typist(repo)
    yield typist
    typist.runner.run(typist.completer.aclose())
    typist.runner.close()


def name_provider(monkeypatch, model, provider):
    monkeypatch.setenv("MC_COMPLETION_MODEL", f"{provider}:coder")
    monkeypatch.setenv("MC_BASE_URLS", f"{provider}={model.url}")


def test_nothing_is_sent_until_the_model_is_named(typist, model, monkeypatch):
    monkeypatch.delenv("MC_COMPLETION_MODEL")  # The agent's model is named.
    infill = Infill(model)
    assert typist.at("x = ‸") == typist.at("y = ‸") == ""
    assert not model.visits and len(typist.warnings) == 1 and "completion_model" in typist.warnings[0]
    write_setting("completion_model", ["coder"], typist.root)
    assert typist.at("x = ‸") == "pass" and infill.requests[0]["model"] == "coder"


def test_credential_ignored_and_outside_files_are_never_sent(typist, repo, model):
    infill = Infill(model)
    repo.write(".gitignore", "build/\n*.log\n")
    repo.write("private/.mcignore", "*.py\n!open.py\n")
    repo.write(".git/info/exclude", "mine*\n")
    saved = [".env", "deploy/id_rsa", "build/a.py", "a.log", "private/a.py", "mine.py", "../outside.py"]
    for path in saved:
        repo.write(path, "x = 1\n")
    os.symlink(".env", repo.root / "settings.py")
    os.symlink("../outside.py", repo.root / "inside.py")
    os.symlink("shop.py", repo.root / "prod.env")
    unsaved = [".env.local", "build/new/b.py", "b.log", "private/new/b.py", "mine2.py", "../b.py", ".git/b"]
    for path in [*saved, *unsaved, "settings.py", "inside.py", "prod.env", ".git/config"]:
        assert typist.at("x = ‸", path) == "", path
    assert not infill.requests and not typist.warnings
    for path in ("shop.py", "new/deep/b.py", "private/open.py"):
        assert typist.at("x = ‸", path) == "pass", path
    repo.write(".mcignore", "shop.py\n")
    assert typist.at("y = ‸") == ""


def test_secrets_are_masked_and_no_mask_is_suggested(typist, repo, model):
    infill = Infill(model)
    repo.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    assert typist.at(f'a = "{TOKEN}", "{PASSWORD[::-1]}"\nb = ‸\nc = "{PASSWORD}"\n') == "pass"
    assert infill.requests[0]["prompt"].endswith(f'a = "{MASK}", "{MASK}"\nb = ')
    assert infill.requests[0]["suffix"] == f'\nc = "{MASK}"\n'
    for split in (f"{TOKEN[:20]}‸{TOKEN[20:]}", f"{PASSWORD[:5]}‸{PASSWORD[5:]}", f"{PASSWORD[:10]}‸"):
        assert typist.at(f'a = "{split}"') == ""
    assert len(infill.requests) == 1
    for number, copied in enumerate([MASK, MASK[:6], TOKEN]):
        infill.reply = f'if ready:\n    start()\n    log_in("{copied}'
        assert typist.at(f"x = {number}\n‸") == "if ready:\n    start()"


def test_the_index_s_definitions_are_masked_too(typist, repo, model, monkeypatch):
    monkeypatch.delenv("MC_MAX_FILE_SIZE")
    infill = Infill(model)
    repo.write("db.py", f'def connect(key="{PASSWORD[::-1]}"):\n    pass\n')
    repo.write("hidden.py", "def concealed():\n    pass\n")
    repo.write(".mcignore", "hidden.py\n")
    buffer = "from db import connect\nfrom hidden import concealed\n"
    wait_until(lambda: typist.at(f"{buffer}x{len(infill.requests)} = ‸") and "def connect" in infill.sent)
    assert (
        f'def connect(key="{MASK}")' in infill.requests[-1]["prompt"] and "def concealed" not in infill.sent
    )


def test_typing_a_prefix_of_a_suggestion_sends_no_request(typist, model):
    infill = Infill(model)
    infill.reply = "total(a, b)"
    assert typist.at("x = ‸\n") == "total(a, b)"
    assert typist.at("x = tot‸\n") == "al(a, b)"
    assert typist.at("x = t‸\n") == "otal(a, b)"
    assert typist.at("x = total(‸)\n") == "a, b"  # The editor has closed the bracket.
    assert len(infill.requests) == 1
    for number, changed in enumerate(["x = total(a, b)‸\n", "x = tax‸\n", "x = tax‸\ny = 1\n"], 2):
        typist.at(changed)
        assert len(infill.requests) == number


def test_the_model_is_stopped_once_it_writes_past_the_node(typist, model):
    hung_up = threading.Event()

    def endless():
        try:
            yield from map(text_event, ["if a:\r", "\n    b()\r\n", "else:\r\n", "    c()\r\n"])
            while True:
                yield text_event("d()\n")
                time.sleep(0.01)
        finally:
            hung_up.set()

    infill = Infill(model)
    infill.reply = Events(endless())
    assert typist.at("x = 1\n‸") == "if a:\n    b()\nelse:\n    c()"
    infill.reply = Events([text_event("if a:\n    b()\n    c(1,", "length")])
    assert typist.at("x = 2\n‸") == "if a:\n    b()"
    assert hung_up.wait(60)  # The first stream ends once the server has let go of it.


def test_a_long_buffer_is_cut_to_whole_lines_around_the_cursor(typist, model):
    infill = Infill(model)
    lines = "".join(f"größe_{number} = 1\n" for number in range(2000))
    typist.at(f"{lines}x = ‸\n{lines}")
    prompt = infill.requests[0]["prompt"]
    suffix = infill.requests[0]["suffix"]
    assert prompt.startswith("# shop.py\ngröße_") and prompt.endswith("größe_1999 = 1\nx = ")
    assert suffix.startswith("\ngröße_0 = 1\n") and suffix.endswith(" = 1\n")
    assert 5000 < len((prompt + suffix).encode()) <= 5200


@pytest.mark.parametrize(
    ("provider", "path", "event"),
    [
        ("llamacpp", "/infill", lambda text: {"content": text}),
        ("", "/infill", lambda text: {"content": text}),
        ("ollama", "/v1/completions", text_event),
        ("deepseek", "/beta/completions", text_event),
        ("", "/v1/fim/completions", lambda text: {"choices": [{"delta": {"content": text}}]}),
    ],
)
def test_each_server_gets_its_own_format(typist, model, monkeypatch, provider, path, event):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "for-deepseek")
    monkeypatch.setenv("OPENAI_API_KEY", "for-any")
    if provider:
        name_provider(monkeypatch, model, provider)
    infill = Infill(model, path, event)
    assert typist.at("x = ‸\ny = 2\n") == "pass" and not typist.warnings
    (request,) = infill.requests
    assert request.get("suffix", request.get("input_suffix")) == "\ny = 2\n"
    key = {"deepseek": "for-deepseek", "": "for-any"}.get(provider, "none")
    assert model.headers[-1]["Authorization"] == f"Bearer {key}"


@pytest.mark.parametrize("server", ["llamacpp", "ollama", "vllm", "lmstudio"])
def test_without_fill_in_the_middle_only_the_prefix_is_sent_with_one_warning(
    typist, model, monkeypatch, server
):
    name_provider(monkeypatch, model, server)
    infill = Infill(model, reads_suffix=False)  # As it stands, a server that drops the suffix in silence.
    if server == "llamacpp":
        model.routes["/infill"] = lambda _: Http(501, {"error": {"message": "Infill is not supported"}})
    elif server == "ollama":
        model.routes["/v1/completions"] = lambda _: Http(
            400, {"error": {"message": "does not support insert"}}
        )
        infill = Infill(model, "/api/generate", lambda text: {"response": text})
    elif server == "vllm":
        refusal = Http(400, {"message": "suffix is not currently supported"})
        model.routes["/v1/completions"] = lambda request: (
            refusal if "suffix" in request else infill.answer(request)
        )
    assert typist.at("x = ‸\nlater = 2\n") == typist.at("y = ‸\nlater = 2\n") == "pass"
    assert len(infill.requests) == 2 and "later" not in infill.sent
    assert typist.warnings == [
        f"{server}:coder cannot fill in the middle, so it sees only the code before the cursor."
    ]


def test_a_failing_server_gives_one_message_until_it_has_worked_again(typist, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{free_port()}/v1")
    assert typist.at("a = ‸") == typist.at("b = ‸") == ""
    assert len(typist.warnings) == 1 and "Cannot reach" in typist.warnings[0]

    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-user")
    infill = Infill(model)
    assert typist.at("a = ‸") == "pass"
    for number, reply in enumerate(
        [Http(500, {"error": "key-of-the-user broke"}), Events(["data: {broken\n\n"])]
    ):
        infill.reply = reply
        assert typist.at(f"b{number} = ‸") == ""
    assert len(typist.warnings) == 2 and f"{MASK} broke" in typist.warnings[1]

    infill.reply = Http(429, {"error": "slow down"}, {"Retry-After": "3600"})
    infill.requests.clear()
    assert typist.at("c = ‸") == typist.at("d = ‸") == "" and len(infill.requests) == 1


@pytest.mark.parametrize(
    ("provider", "advice"),
    [
        ("deepseek", "needs a key"),
        ("anthropic", "only chats"),
        ("vllm", "does not complete text with `coder`"),
    ],
)
def test_a_model_that_cannot_be_used_is_explained_once(typist, model, monkeypatch, provider, advice):
    name_provider(monkeypatch, model, provider)
    assert typist.at("a = ‸") == typist.at("b = ‸") == ""
    assert len(typist.warnings) == 1 and advice in typist.warnings[0]
