from tests.support.commands import SERVER, is_gone, sleeper
from tests.support.model import call
from tests.support.terminal import finish, spawn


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
