import subprocess
import threading

from tests.support.repo import MC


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


def test_an_open_conversation_takes_up_what_another_mc_added(repo, model, start_agent):
    model.says("First.", "Second.", "Third.")
    agent = start_agent()
    agent.ask("one")
    repo.mc("ask", "--continue", "two")
    agent.ask("three")
    assert agent.agent.session.conversation.requests == ["one", "two", "three"]
    assert "Second." in model.text()
