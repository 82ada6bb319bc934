from agent.permissions.allowlist import load_allowlist
from tests.support.model import call
from tests.support.terminal import finish, plain, spawn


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


def test_ctrl_c_at_a_question_stops_the_turn_and_changes_nothing(repo, model):
    model.says(call("write_file", path="a.py", content="x = 1\n"))
    child = spawn(repo, "ask", "go")
    child.expect("Create it")
    child.sendintr()
    assert "\nStopped. The conversation is kept" in plain(finish(child, status=130))
    assert not (repo.root / "a.py").exists()


def test_a_prefix_is_allowed_for_the_conversation_or_remembered(repo, model, user_home):
    commands = ["echo a", "git status --short | wc -l", "git status && echo b", "echo $HOME"]
    model.says(*(call("execute_command", command=command) for command in commands), "Done.")
    child = spawn(repo, "ask", "go")
    for shown, reply in (
        ("`echo`", "a"),
        ("`git status`, `wc`", "r"),
        (r"reason\] > ", "r"),
        ("Run it", "n"),
    ):
        child.expect(shown)
        child.sendline(reply)
    finish(child)
    assert load_allowlist(repo.root) == ["git status", "wc"]
    assert ["declined" in result for result in model.results()] == [False, False, False, True]
