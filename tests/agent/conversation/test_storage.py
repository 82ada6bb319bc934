import asyncio
import json
import subprocess
import threading

import pytest

from agent.conversation.history import Conversation
from agent.conversation.storage import conversation_file, find_conversation, lock_conversation
from tests.support.repo import MC


@pytest.fixture(autouse=True)
def no_retrieval(monkeypatch):
    monkeypatch.setenv("MC_BUDGET", "0")


def test_a_lock_is_exclusive_within_one_process_and_leaves_no_file(repo):
    conversation = Conversation(repo.root)
    log = []

    async def hold(name):
        async with lock_conversation(conversation, lambda: log.append(f"{name} waits")):
            log.append(f"{name} enters")
            await asyncio.sleep(0.01)
            log.append(f"{name} leaves")

    async def both():
        await asyncio.gather(hold("a"), hold("b"))

    asyncio.run(both())
    assert log == ["a enters", "b waits", "a leaves", "b enters", "b leaves"]
    assert not list(conversation_file(conversation).parent.iterdir())


def test_history_lists_resumes_and_deletes(repo, model, home):
    model.default = "An answer."
    first = json.loads(repo.mc("ask", "first question", "--json").stdout.splitlines()[-1])["conversation"]
    repo.mc("ask", "second question")
    repo.mc("ask", "--resume", first[:5], "--model", "another", "third question")
    assert "first question" in model.text() and "second question" not in model.text()
    listed = repo.json("history")["conversations"]
    assert [(row["title"], row["turns"]) for row in listed] == [("first question", 2), ("second question", 1)]
    assert "> third question\n\nAn answer." in repo.mc("history", first).stdout
    file = find_conversation(repo.root, first)
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_text(json.dumps({"format": 99}))
    assert "newer mc" in repo.mc("ask", "--continue", "more", status=1).stderr
    repo.mc("history", "--delete", first)
    assert len(repo.json("history")["conversations"]) == 1
    assert "mc history" in repo.mc("ask", "--resume", first, "more", status=1).stderr


def test_two_turns_at_once_in_one_conversation_are_both_kept(repo, model):
    asked, released = threading.Event(), threading.Event()
    model.says("First.", lambda _: asked.set() or (released.wait(120) and "Second."), "Third.")
    repo.mc("ask", "one")

    def start(question):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen([*MC, "ask", "--continue", "--json", question], cwd=repo.root, **streams)

    with start("two") as second:
        assert asked.wait(120)
        with start("three") as third:
            notice = third.stdout.readline()
            released.set()
            third.communicate()
        second.communicate()
    assert "Another mc is in a turn of this conversation" in notice
    assert "Second." in model.text()
    (conversation,) = repo.json("history")["conversations"]
    said = [message["text"] for message in repo.json("history", conversation["id"])["messages"]]
    assert said == ["one", "First.", "two", "Second.", "three", "Third."]


def test_an_open_conversation_loads_what_another_mc_added(repo, model, start_agent):
    model.says("First.", "Second.", "Third.")
    agent = start_agent(budget=0)
    agent.ask("one")
    repo.mc("ask", "--continue", "two")
    agent.ask("three")
    assert agent.agent.conversation.requests == ["one", "two", "three"]
    assert "Second." in model.text()
