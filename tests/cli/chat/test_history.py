import pexpect
import pytest

from tests.support.model import call
from tests.support.terminal import finish, spawn

READY = "\x1b[?2004h"  # An input line turns on bracketed paste when it is ready.


class ScriptedChat:
    def __init__(self, repo, model):
        self._model = model
        self.child = spawn(repo, "chat", "--yes")

    def enter(self, keys, expected):
        self.child.expect_exact(READY)
        self.child.send(f"{keys}\r")
        self.child.expect(expected)

    def write(self, name):
        self._model.says(call("write_file", path=f"{name}.py", content="x = 1\n"), f"Wrote {name}.")
        self.enter(f"please add {name}", "Tokens")


@pytest.fixture
def chat(repo, model):
    chat = ScriptedChat(repo, model)
    yield chat
    chat.enter("\x15/exit", pexpect.EOF)
    finish(chat.child)


def files(repo):
    return sorted(file.stem for file in repo.root.glob("*.py"))


def test_undo_asks_before_it_reaches_into_an_earlier_conversation(repo, chat):
    chat.write("one")
    chat.enter("/clear", "A new conversation")
    chat.write("two")
    chat.enter("/undo", "removed   two.py")
    chat.enter("/undo", "Another one has: please add one")
    chat.enter("", "")
    chat.enter("/redo", "restored  two.py")
    assert files(repo) == ["one", "two"]
    chat.enter("/clear", "A new conversation")
    chat.enter("/undo", "Another one has: please add two")
    chat.enter("y", "removed   two.py")
    assert files(repo) == ["one"]


@pytest.mark.parametrize("command", ["/undo", "/rewind 1 files"])
def test_undo_asks_about_a_file_that_the_command_did_not_name(repo, model, chat, command):
    repo.write("meanwhile.sh", "echo mine > notes.py")
    model.says(call("execute_command", command="sh meanwhile.sh; touch named.py"), "Done.")
    chat.enter("please build", "Tokens")
    chat.enter(command, "1  notes.py")
    chat.enter("", "you chose to keep it")
    assert files(repo) == ["notes"]


def test_undo_keeps_to_its_own_conversation_and_says_so(repo, agent, chat):
    chat.write("one")
    agent.turn("elsewhere", "touch other.py")
    chat.enter("/undo", "(?s)removed   one.py.*Not undone: 1 later turn of other conversations")
    assert files(repo) == ["other"]


@pytest.mark.parametrize(
    ("answer", "left", "is_remembered"),
    [("b", ["one"], False), ("files", ["one"], True), ("c", ["one", "three", "two"], False)],
)
def test_rewind(repo, model, chat, answer, left, is_remembered):
    for name in ("one", "two", "three"):
        chat.write(name)
    chat.enter("/rewind", "3  please add three")
    chat.enter("2", "")
    chat.enter(answer, "removed   two.py" if is_remembered else "back before request 2")
    assert files(repo) == left
    model.says("Fine.")
    chat.enter(" again", "Tokens")
    assert "Wrote one." in model.text() and ("Wrote two." in model.text()) == is_remembered
    if not is_remembered:
        assert model.requests[-1]["messages"][-1]["content"].endswith("please add two again")
        assert sorted(kept["turns"] for kept in repo.json("history")["conversations"]) == [2, 3]


def test_a_wrong_rewind_changes_nothing(repo, chat):
    chat.enter("/rewind", "no request to go back to")
    chat.write("one")
    for number in ("0", "2", "-1", "²", "both"):
        chat.enter(f"/rewind {number}", "from 1 to 1")
    chat.enter("/rewind 1 everything", "Say files, conversation or both")
    assert files(repo) == ["one"]
    chat.enter("/rewind 1 both", "back before request 1")
    assert files(repo) == []
