import pexpect

from agent.permissions.allowlist import load_allowlist
from tests.support.model import call
from tests.support.screen import HeldReply
from tests.support.terminal import finish, plain, spawn


def test_approvals_use_the_terminal_even_with_piped_input(repo, model):
    repo.write("a.py", "x = 1\n")
    model.says(
        *(call("edit_file", path="a.py", old_text=old, new_text=new) for old, new in ("12", "13", "34"))
    )
    model.says(call("execute_command", command="touch hello"), "Done.")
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
    assert "1 - x = 1\n  1 + x = 2" in plain(screen) and "$ touch hello" in plain(screen)
    assert "use three" in model.results()[0] and "piped text" in model.text(0)
    assert repo.read("a.py") == "x = 4\n"


def test_ctrl_c_at_a_question_stops_the_turn_and_changes_nothing(repo, model):
    model.says(call("write_file", path="a.py", content="x = 1\n"))
    child = spawn(repo, "ask", "go")
    child.expect("Create it")
    child.sendintr()
    assert "\nStopped. The conversation is kept" in plain(finish(child, status=130))
    assert not (repo.root / "a.py").exists()


def test_a_prefix_is_allowed_for_the_conversation_or_remembered(repo, model, user_home):
    commands = ["touch a", "git add a | tee", "git add a && touch b", "touch $PWD"]
    model.says(*(call("execute_command", command=command) for command in commands), "Done.")
    child = spawn(repo, "ask", "go")
    for shown, reply in (
        ("`touch`", "a"),
        ("`git add`, `tee`", "r"),
        (r"reason\] > ", "r"),
        ("Run it", "n"),
    ):
        child.expect(shown)
        child.sendline(reply)
    finish(child)
    assert load_allowlist(repo.root) == ["git add", "tee"]
    assert ["declined" in result for result in model.results()] == [False, False, False, True]


def test_one_key_answers_but_the_start_of_a_sentence_does_not(repo, model):
    model.says(call("write_file", path="a.py", content="x = 1\n"), "Done.")
    child = spawn(repo, "ask", "go")
    child.expect("Create it")
    child.send("and a test")
    child.expect("a test")
    child.sendline()
    child.expect("Create it")
    assert not (repo.root / "a.py").exists()
    child.send("y")
    assert plain(finish(child)).count("1 + x = 1") == 1 and repo.read("a.py") == "x = 1\n"


def test_the_models_question_takes_a_number_words_or_nothing(repo, model):
    model.says(*[call("ask_user", question="Which [red]store?", options=["Redis", "SQLite"])] * 2)
    model.says(call("ask_user", question="Why?"), "Done.")
    child = spawn(repo, "ask", "go")
    for keys in ("2", "neither, use files\n", "\n"):
        child.expect("Your answer")
        child.send(keys)
    assert "Which [red]store?\n   1  Redis\n   2  SQLite" in plain(finish(child))
    assert "SQLite" in model.results()[0] and "neither, use files" in model.results()[1]


def test_the_end_of_a_sentence_that_was_typed_ahead_is_no_answer(repo, model):
    held = HeldReply(call("write_file", path="a.py", content="x"))
    model.says(held, "Done.")
    child = spawn(repo, "ask", "go")
    assert held.requested.wait(60)
    child.send("and retr")
    child.expect("and retr")
    held.release()
    child.expect("Create it")
    child.send("y")
    assert child.expect(["Done", pexpect.TIMEOUT], timeout=1.5) == 1
    child.send("\x7fn\n")
    finish(child)
    assert not (repo.root / "a.py").exists()
