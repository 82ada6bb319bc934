from tests.support.model import call
from tests.support.repo import functions


def last_message(model):
    return model.requests[-1]["messages"][-1]["content"]


def test_a_follow_up_uses_earlier_turns_and_skips_what_the_model_has(repo, model, start_agent):
    repo.write("fees.py", functions(1, "apply_late_fee"))
    repo.write("billing.py", functions(1, "close").replace("total_9 =", "apply_late_fee_0() #"))
    for number in range(8):
        repo.write(f"noise_{number}.py", functions(1, f"who_calls_{number}"))
    model.says("It is `apply_late_fee_0`.", call("read_file", path="fees.py"), "In billing.")
    agent = start_agent(budget=340)
    agent.ask("where is the late fee applied?")
    model.terms = ["apply_late_fee_0 callers"]
    agent.ask("and what uses it?")
    assert "def apply_late_fee_0" in model.text(0)
    assert agent.of_type("context")[0].context["passages"][0]["path"] == "billing.py"
    assert "def apply_late_fee_0" in last_message(model)  # A tool call always gets its text.


def test_a_selection_comes_first_and_a_long_pin_is_an_outline_with_its_relevant_part(repo, model):
    repo.write(
        "long.py", functions(60) + "\n\ndef apply_late_fee(invoice):\n    return invoice.days_overdue * 3\n"
    )
    repo.write("small.py", "a = 1\nb = 2\nc = 3\n")
    model.says("Done.")
    pins = ["--file", "long.py", "--file", "small.py:2-2", "--budget", "1500"]
    repo.mc("index")
    repo.mc("ask", "how is the late fee applied?", *pins)
    sent = model.requests[0]["messages"][-1]["content"]
    assert sent.index("small.py:2-2") < sent.index("days_overdue") < sent.index("Outline of long.py")
    assert "def step_30(amount, offset):" in sent.partition("Outline of")[2]
    assert repo.mc("context", "how is the late fee applied?", *pins).stdout.strip() in sent
    assert repo.json("context", "how is the late fee applied?", *pins)["tokens"] <= 1500


def test_piped_input_is_attached_and_a_dash_reads_the_question(repo, model):
    model.says("One.", "Two.")
    repo.mc("ask", "why?", input="KeyError: 'total'\n")
    repo.mc("ask", "-", input="a question on stdin\n")
    assert "KeyError: 'total'" in model.text(0)
    assert model.text(1).strip().endswith("a question on stdin")


def test_running_the_tests_again_retrieves_nothing_and_drops_nothing(repo, model, start_agent):
    repo.write("fees.py", functions(1, "apply_late_fee"))
    repo.write("CHANGES.md", "# Changes\n\nRun the tests again and again.\n" * 50)
    model.says("Fixed.", "They pass.")
    agent = start_agent(context_window=4000)
    agent.ask("fix the late fee")
    model.terms = ["none"]
    agent.ask("Run the tests again.")
    assert last_message(model) == "Run the tests again."
    assert "def apply_late_fee_0" in model.text(1)


def test_a_budget_of_nothing_sends_the_pins_and_the_orientation(repo, model):
    repo.write("fees.py", functions(1, "apply_late_fee"))
    repo.write("rates.py", "RATE = 3\n")
    repo.write("Makefile", "test:\n\tpytest\n")
    model.says("Done.")
    repo.mc("ask", "how is the late fee applied?", "--budget", "0", "--file", "rates.py")
    assert "1\tRATE = 3" in model.text(0) and "make test" in model.text(0)
    assert "apply_late_fee" not in model.text(0)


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
