from tests.support.repo import functions

REQUEST = "compare @Formatter with @../lib/ and @nope.py"


def test_ask_and_context_read_mentions_alike(repo, model):
    repo.write("src/format.py", "class Formatter:\n    width = 80\n")
    repo.write("lib/tax.py", "def vat(): ...\n")
    model.says("Done.")
    asked = repo.mc("ask", REQUEST, cwd="src")
    previewed = repo.mc("context", REQUEST, cwd="src", env={"MC_MODEL": ""})
    for sent, told in ((model.text(), asked.stderr), (previewed.stdout, previewed.stderr)):
        assert "width = 80" in sent and "Outline of lib/:" in sent
        assert "@nope.py is not pinned. There is no such file or folder." in told


def test_a_pin_with_no_room_is_sent_or_gets_a_message(repo):
    repo.write("a.py", functions(3))
    done = repo.mc("context", "x", "--file", "a.py", "--budget", "1")
    assert ("def step_0" in done.stdout) != ("a.py is pinned, but there is no room" in done.stderr)
