import re
import shutil
import signal
import subprocess
from types import SimpleNamespace
from urllib.request import urlopen

import pytest

from agent.execution import jobs
from agent.execution.servers import is_plainly_server
from agent.permissions.policy import Policy
from tests.support.commands import PYTHON, SERVER, SLEEPER, is_gone, sleeper
from tests.support.model import assert_calls_are_paired, call
from tests.support.repo import MC, wait_until


def test_output_is_live_bounded_and_ends_with_the_exit_code(agent):
    result = agent.use(
        "execute_command", command="echo first; sleep 0.3; seq 300000; printf '\\033[31mlast\\377'; exit 3"
    )
    assert agent.of_type("tool_output")[0].text == "first\n"
    assert result.error and len(result.text) <= 8000
    assert re.fullmatch(r".*bytes.]\nfirst\n1\n.*left out.*300000\nlast.\nExit code 3\.", result.text, re.S)


def test_no_command_waits_for_input(repo, start_agent):
    repo.commit()
    agent = start_agent(policy=Policy(yes=True, allow_risky=True))
    for command in (
        "git commit --amend --allow-empty",
        "git -p log",
        "cat",
        "read x </dev/tty",
        f"{PYTHON} -c 'input()'",
    ):
        assert "Exit code" in agent.use("execute_command", command=command).text


def test_a_server_becomes_a_job_once_it_listens(agent, short_waits):
    text = agent.use("execute_command", command=SERVER).text
    port = re.search(r"Job 1 is listening on port (\d+)", text)[1]
    assert "Serving HTTP" in text
    assert urlopen(f"http://127.0.0.1:{port}/").status == 200
    assert port in agent.use("manage_job", action="list").text
    wait_until(lambda: "GET /" in agent.use("manage_job", action="logs", job_id=1).text)
    agent.use("manage_job", action="stop", job_id=1)
    with pytest.raises(OSError, match="refused"):
        urlopen(f"http://127.0.0.1:{port}/")


@pytest.mark.parametrize(
    ("ports", "cpu_share", "prints", "detected_after"),
    [
        pytest.param([], 0, False, None, id="silent build"),
        pytest.param([8000], 1, False, None, id="busy test run with a port"),
        pytest.param([8000], 0, False, 3, id="quiet server"),
        pytest.param([8000], 0, True, 11, id="server that logs"),
    ],
)
def test_only_an_idle_job_with_a_port_is_a_server(monkeypatch, ports, cpu_share, prints, detected_after):
    now = 0
    monkeypatch.setattr(jobs, "time", SimpleNamespace(monotonic=lambda: now))
    output = SimpleNamespace(last_output_at=0, text="")
    job = SimpleNamespace(
        command="npm run dev",
        is_sleeping=lambda: False,
        exit_code=None,
        output=output,
        ports=lambda: ports,
        cpu_seconds=lambda: now * cpu_share,
    )
    detector = jobs._BackgroundDetector(job, is_expected_to_end=False)
    detected = []
    while now < 600:
        now += 0.5
        if prints:
            output.last_output_at = now
        if detector.is_background():
            detected.append(now)
    assert min(detected, default=None) == detected_after


@pytest.mark.parametrize(
    ("command", "output", "has_timeout", "is_server"),
    [
        ("npm run dev", "", True, True),
        ("python manage.py runserver", "", True, True),
        ("node src/server.js", "", False, True),
        ("go run .", "on http://localhost:8123", False, True),
        ("./app --port 8123", "", False, True),
        ("python app.py", "Server started", False, True),
        ("python job.py", "", False, False),
        ("python job.py", "mock on port 8123", True, False),
        ("python job.py 2>/dev/null", "", False, False),
        (".venv/bin/pytest -s tests/server.py", "listening on 8123", False, False),
        ("npm run test:e2e", "listening on 8123", False, False),
        ("go test ./server", "", False, False),
    ],
)
def test_a_server_says_that_it_is_one(command, output, has_timeout, is_server):
    assert is_plainly_server(command, output, [8123], has_timeout) == is_server


MOCK = f"{PYTHON} -c \"import socket, time; s = socket.create_server(('127.0.0.1', 0)); time.sleep(1.2)\""


@pytest.mark.parametrize("command", [MOCK, f"{SERVER} & sleep 1.2; kill $!"])
def test_a_command_that_idles_with_a_port_and_then_ends_gives_its_result(agent, short_waits, command):
    assert agent.run(command, timeout=30).text.endswith("Exit code 0.")
    assert not agent.agent.jobs


def test_wait_waits_for_the_end_even_of_a_server(repo, agent, short_waits):
    repo.write(
        "serve.py",
        "import os, socket, time\ns = socket.create_server(('127.0.0.1', 0))\n"
        "while not os.path.exists('go'): time.sleep(0.05)\ntime.sleep(1)\n",
    )
    assert "Job 1 is listening" in agent.run(f"{PYTHON} serve.py").text
    (job,) = agent.agent.jobs.background()
    assert job.age > 0
    repo.write("go", "")
    assert agent.use("manage_job", action="wait", job_id=1).text.endswith("Exit code 0.")
    assert agent.agent.jobs.background() == []


@pytest.mark.slow
@pytest.mark.timeout(180)
def test_a_build_that_is_silent_for_a_minute_is_waited_for(agent):
    assert agent.use("execute_command", command="sleep 61; exit 4").text == "(no output)\nExit code 4."


@pytest.mark.slow
def test_a_busy_test_run_that_holds_a_port_is_waited_for(repo, agent):
    repo.write(
        "t.py",
        "import socket, time\ns = socket.create_server(('127.0.0.1', 0))\nwhile time.process_time() < 4: pass\n",
    )
    assert agent.use("execute_command", command=f"{PYTHON} t.py").text.endswith("Exit code 0.")


def test_a_command_at_its_time_limit_can_be_waited_for(repo, agent):
    command = "while [ ! -e go ]; do sleep 0.05; done; echo built; exit 2"
    assert "Job 1 is still running" in agent.use("execute_command", command=command, timeout=1).text
    repo.write("go", "")
    assert agent.use("manage_job", action="wait", job_id=1).text == "built\nExit code 2."


@pytest.mark.parametrize("command", [SLEEPER, SLEEPER.removesuffix("; wait"), f"trap '' TERM; {SLEEPER}"])
def test_stopping_a_job_stops_its_children(repo, agent, short_waits, command):
    assert "Job 1" in agent.use("execute_command", command=command, background=True).text
    pid = sleeper(repo)
    agent.use("manage_job", action="stop", job_id=1)
    assert is_gone(pid)


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_commands_end_with_mc_and_the_conversation_goes_on(repo, model, ending):
    model.says(call("execute_command", command=SLEEPER, background=ending is None))
    model.default = "Done."
    process = subprocess.Popen(
        [*MC, "ask", "the first task", "--yes"], cwd=repo.root, stdin=subprocess.DEVNULL
    )
    pid = sleeper(repo)
    if ending:
        process.send_signal(ending)
    assert process.wait() == {None: 0, signal.SIGINT: 130, signal.SIGTERM: 143, signal.SIGKILL: -9}[ending]
    wait_until(lambda: is_gone(pid))
    repo.mc("ask", "--continue", "go on")
    assert "the first task" in model.text()
    assert_calls_are_paired(model.requests[-1])


@pytest.mark.parametrize(
    "wrapping",
    ["timeout 600 sh -c '{}' | tail", "setsid -w sh -c '{}'; touch late", "set -m; sh -c '{}' & wait"],
)
def test_kill_9_also_ends_what_left_the_process_group(repo, model, wrapping):
    if wrapping.split()[0] != "set" and not shutil.which(wrapping.split()[0]):
        pytest.skip("the wrapper is not installed")
    model.says(call("execute_command", command=wrapping.format(SLEEPER)))
    process = subprocess.Popen([*MC, "ask", "go", "--yes"], cwd=repo.root, stdin=subprocess.DEVNULL)
    pid = sleeper(repo)
    process.kill()
    process.wait()
    wait_until(lambda: is_gone(pid))
    assert not (repo.root / "late").exists()


def test_a_redundant_cd_works_and_a_real_one_is_kept(repo, agent):
    repo.write("web/a", "")
    assert (
        agent.use("execute_command", command="cd web && ls", working_directory="web").text
        == "a\nExit code 0."
    )
    repo.write("web/web/b", "")
    assert (
        agent.use("execute_command", command="cd web && ls", working_directory="web").text
        == "b\nExit code 0."
    )


def test_provider_keys_are_not_passed_on(agent, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "made-up")
    monkeypatch.setenv("ORDINARY", "kept")
    assert agent.use("execute_command", command='echo "[$DEEPSEEK_API_KEY]$ORDINARY"').text.startswith(
        "[]kept"
    )
