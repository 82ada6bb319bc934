import pexpect

from tests.support.commands import SLEEPER, is_gone, sleeper
from tests.support.model import call
from tests.support.terminal import finish, plain, spawn


def test_a_chat(repo, model):
    repo.write("src/billing.py", "rate = 1\n")
    model.says(
        call("edit_file", path="src/billing.py", old_text="1", new_text="2"), "Raised in src/billing.py:1."
    )
    model.says(call("execute_command", command=SLEEPER), "Still here.", "Fresh.")
    child = spawn(repo, "chat", "--yes")

    def enter(keys, expected):
        child.expect_exact("\x1b[?2004h")  # The input line turns on bracketed paste when it is ready.
        child.send(f"{keys}\r")
        child.expect(expected)

    child.expect_exact("\x1b[?2004h")
    child.send("\x1b[200~raise it\nby one\x1b[201~ in @bill")
    child.expect("src/billing.py")
    child.send("\t\r\r")
    child.expect("Tokens")
    assert model.requests[0]["messages"][-1]["content"].endswith("raise it\nby one in @src/billing.py")
    enter("/context", r"About [\d,]+ of 32,000 tokens")
    enter("/diff", r"\+rate = 2")
    enter("/undo", "restored  src/billing.py")
    enter("wait", "Run")
    pid = sleeper(repo)
    child.sendintr()
    child.expect("The conversation is kept")
    assert is_gone(pid) and repo.read("src/billing.py") == "rate = 1\n"
    enter("/model other", "other, with a window")
    enter("go on", "Tokens")
    assert model.requests[-1]["model"] == "other" and "raise it" in model.text() and "is void" in model.text()
    enter("/clear", "A new conversation")
    enter("hello", "Tokens")
    assert "raise it" not in model.text()
    enter("/nonsense", "There is no /nonsense")
    enter("/help", "Ctrl-C stops a turn")
    enter("/exit", pexpect.EOF)
    assert "Sources  src/billing.py:1" in plain(finish(child))


def test_bare_mc_is_a_chat_at_a_terminal_and_help_elsewhere(repo):
    child = spawn(repo)
    child.expect("Enter skips")
    child.send("\r")
    child.expect("No model is named yet")
    child.expect_exact("\x1b[?2004h")
    child.sendeof()
    finish(child)
    assert "Usage: mc" in repo.mc().stdout
