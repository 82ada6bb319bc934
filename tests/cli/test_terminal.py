"""What a person sees and types."""

import re

import pexpect

from tests.support.commands import SERVER, SLEEPER, is_gone, sleeper
from tests.support.model import call
from tests.support.terminal import finish, plain, spawn


def test_search_has_colour_and_links_at_a_terminal_and_neither_in_a_pipe(repo):
    repo.write("a [b].py", "def refund():  # [bold]x[/bold] \x1b]0;title\x07\n    pass\n")
    screen = finish(spawn(repo, "search", "refund"))
    assert "\x1b]8;" in screen and (repo.root / "a [b].py").as_uri() in screen
    assert re.search(r"\x1b\[\d+mdef", screen)
    assert "a [b].py:1-2" in plain(screen) and "[bold]x[/bold]" in plain(screen)
    assert "\x1b]0;" not in screen
    assert "\x1b" not in repo.mc("search", "refund").stdout
    assert not re.search(
        r"\x1b\[[\d;]*(3[0-8]|9[0-7])m", finish(spawn(repo, "search", "refund", env={"NO_COLOR": "1"}))
    )


def test_approvals_use_the_terminal_even_with_piped_input(repo, model):
    repo.write("a.py", "x = 1\n")
    model.says(
        *(call("edit_file", path="a.py", old_text=old, new_text=new) for old, new in ("12", "13", "34"))
    )
    model.says(call("execute_command", command="echo hello"), "Done.")
    child = spawn(repo, "ask", "go", shell='echo piped text | "$@"')
    for question, reply in (
        ("Apply it", "n use three"),
        ("Apply it", "what"),
        ("Apply it", "a"),
        ("Run it", "y"),
    ):
        child.expect(question)
        child.sendline(reply)
    screen = finish(child)
    assert "\x1b[31m-x = 1" in screen and "\x1b[32m+x = 2" in screen and "$ echo hello" in plain(screen)
    assert "use three" in model.results()[0] and "piped text" in model.text(0)
    assert repo.read("a.py") == "x = 4\n"


def test_a_models_text_stays_text(repo, model):
    model.says(
        "Use Vec<T> in __init__.py, [red]not[/red] \x1b[2J this.\n\n```py\nx = 1\n\ny = 2\n```\n\nSee made/up.py:3."
    )
    screen = finish(spawn(repo, "ask", "go"))
    assert "Use Vec<T> in __init__.py, [red]not[/red] ␛[2J this." in plain(screen)
    assert "\x1b[2J" not in screen and "Unverified  made/up.py:3" in plain(screen)


def test_a_running_server_is_offered_to_the_user(repo, model):
    model.says(call("execute_command", command=f"echo $$ > pid; exec {SERVER}"), "It runs.")
    child = spawn(repo, "ask", "go", "--yes")
    child.expect("Keep it running")
    child.sendline("y")
    child.expect("Ctrl-C stops it")
    assert not is_gone(sleeper(repo))
    child.sendintr()
    finish(child)
    assert is_gone(sleeper(repo))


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
    child.expect("No model is named yet")
    child.expect_exact("\x1b[?2004h")
    child.sendeof()
    finish(child)
    assert "Usage: mc" in repo.mc().stdout
