"""The wire protocol, against a server that we did not write. It says nothing about coding ability."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.optin.small_model import write_gguf
from tests.support.images import png
from tests.support.repo import free_port, functions, wait_until

pytestmark = [pytest.mark.optin, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    weights, port = tmp_path_factory.mktemp("llama") / "smol.gguf", free_port()
    write_gguf(weights)
    options = (
        f"--alias smol --host 127.0.0.1 --port {port} -c 4096 -np 1 -t 1 -n 128 --temp 0 --offline --no-ui"
    )
    # The model's own template has no tools. This one adds three examples for it to imitate.
    template = Path(__file__).with_name("tools.jinja")
    command = ["llama-server", "-m", weights, "--chat-template-file", template, *options.split()]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def is_ready():
        assert server.poll() is None
        with suppress(OSError):
            return urlopen(f"http://127.0.0.1:{port}/health").status == 200

    try:
        wait_until(is_ready)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def ask(repo, llama, name, *arguments):
    env = {
        "OPENAI_BASE_URL": llama,
        "MC_BASE_URLS": f"llamacpp={llama},anthropic={llama}",
        "ANTHROPIC_API_KEY": "made-up",
    }
    done = repo.mc("ask", "--json", "--model", name, *arguments, env=env, status=None)
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    "name",
    ["llamacpp:smol", "openai:smol", "anthropic:smol"],
    ids=["chat completions", "responses", "messages"],
)
def test_read_then_answer(repo, home, llama, name):
    repo.write(".gitignore", "plan.txt\n.gitignore\n")  # So that only the tool can bring its text.
    repo.write("plan.txt", "paint the fence green\n")
    events = ask(repo, llama, name, "Read the file plan.txt", "--read-only")  # More tools confuse it.
    calls = [(event["name"], event["arguments"]) for event in events if event["type"] == "tool_call"]
    assert calls == [("read_file", {"path": "plan.txt"})]
    assert "paint the fence green" in events[-1]["answer"]
    assert events[-1]["stop_reason"] == "complete" and events[-1]["usage"]["cached_tokens"] > 500
    assert sum(event["type"] == "text" for event in events) > 1
    assert not list(home.glob("cache/models/*.json"))  # No option was rejected, so nothing fell back.


@pytest.mark.parametrize("name", ["llamacpp:smol", "anthropic:smol"])
def test_an_image_and_an_effort_for_a_model_that_has_neither(repo, llama, name):
    repo.write("shot.png", png())
    events = ask(
        repo,
        llama,
        name,
        "Hello",
        "--image",
        "shot.png",
        "--effort",
        "none",
        "--read-only",
        "--max-steps",
        "1",
    )
    assert any("cannot see an image" in event.get("message", "") for event in events)
    assert events[-1]["usage"]["output_tokens"] > 0


def test_retrieved_code_fits_the_window_that_the_server_tells(repo, llama):
    repo.write("long.py", functions(100, lines=110))
    question = "What do step_7, step_20, step_35 and step_50 add?"
    assert repo.json("context", question)["tokens"] > 4096  # More than the whole window.
    events = ask(repo, llama, "smol", question, "--max-steps", "1", "--read-only")
    first = next(event for event in events if event["type"] == "context")["passages"][0]
    assert first["symbol"] in {"step_7", "step_20", "step_35", "step_50"}
    assert not [event for event in events if "too long" in event.get("message", "")]
    assert 1500 < events[-1]["usage"]["input_tokens"] < 4096


def test_a_completion_appears_in_neovim_with_the_documented_set_up(repo, llama, tmp_path, monkeypatch):
    guide = (Path(__file__).parents[2] / "docs/integrations.md").read_text()
    (tmp_path / "init.lua").write_text(guide.partition("```lua\n")[2].partition("```")[0])
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    repo.mc("config", "completion_model", "llamacpp:smol")
    repo.mc("config", "base_urls", f"llamacpp={llama}")
    repo.write("fees.py", "def late_fee(days):\n    return days * 2\n")
    file = repo.write("bill.py", "from fees import late_fee\r\n\r\ndays = 3  # 😀\r\n")
    repo.mc("index")  # A suggestion does not wait for a first build, and the model needs the signature.
    repo.mc("refs", "late_fee")
    script = Path(__file__).with_name("completion.lua")
    command = ["nvim", "--clean", "-n", "--headless", "-u", tmp_path / "init.lua", "-S", script, file]
    done = subprocess.run(
        command, cwd=repo.root, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=280
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["shown"].startswith("fee(")
    assert repo.read("bill.py").endswith(f"😀\r\nfee = late_{seen['shown']}\r\n")
    assert seen["messages"] == [
        "mc: llamacpp:smol cannot fill in the middle, so it sees only the code before the cursor."
    ]
