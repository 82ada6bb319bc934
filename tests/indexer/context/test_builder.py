import re
from random import Random

import pytest

from indexer.passages import empty_context, render_context
from tests.support.repo import functions


def shows(context, text):
    return any(text in passage["text"] for passage in context["passages"])


@pytest.mark.parametrize(
    "question", ["step_3 amount", "what does this project do?", "Bug\nstep_3 loses the offset"]
)
@pytest.mark.parametrize("budget", [1, 30, 200, 1000, 5000])
def test_context_keeps_its_budget_and_quotes_exactly(repo, pack, question, budget):
    repo.write("README.md", "# Steps\n\nAdds amounts.\n")
    for name in "abc":
        repo.write(f"pkg/{name}.py", functions(8, lines=20 + ord(name) % 8))
    context = pack(question, budget)
    assert len(render_context(context)) <= 4 * budget
    assert context["passages"] or budget < 200
    for passage in context["passages"]:
        lines = repo.read(passage["path"]).split("\n")
        assert passage["text"] == "\n".join(lines[passage["start_line"] - 1 : passage["end_line"]])


def test_neighbours_merge_and_copies_are_dropped(repo, pack):
    repo.write("a.py", functions(3))
    repo.write("b.py", functions(3))
    (passage,) = pack("amount offset")["passages"]
    assert passage["text"] == functions(3).rstrip()


def test_part_of_a_function_shows_its_signature_and_the_rest_become_pointers(repo, pack):
    repo.write("long.py", functions(1, lines=400))
    context = pack("total_300", 600)
    assert "total_300 " in context["passages"][0]["text"]
    assert context["passages"][0]["signature"] == "def step_0(amount, offset):"
    assert pack("total_300", 3000)["pointers"]


def test_lines_already_shown_are_skipped_unless_pinned(repo, pack):
    repo.write("a.py", functions(3))
    held = [["a.py", 0, 1, 32]]
    assert shows(pack("step_0"), "def step_0")
    context = pack("step_0 and step_1", held=held)
    assert shows(context, "def step_1") and not shows(context, "def step_0")
    assert shows(pack("step_0", held=[("a.py", 0, 1, 5)]), "def step_0")
    assert shows(pack("step_0", held=held, pins=[("a.py", 1, 5)]), "def step_0")


def test_a_long_pin_becomes_an_outline_and_its_best_chunks(repo, pack):
    repo.write("a.py", functions(40))
    context = pack("step_27", 1500, pins=[("a.py", 0, 0)])
    assert shows(context, "def step_27") and "def step_3(" in context["outlines"][0]["text"]


def test_only_a_broad_question_gets_the_map_and_the_readme(repo, pack):
    repo.write("README.md", "# Quay\n\nBooks berths.\n")
    repo.write("src/berths/booking.py", "class Booking:\n    pass\n\n\ndef _hidden():\n    pass\n")
    repo.write("tests/test_booking.py", "def test_it():\n    pass\n")
    for question in ("what does this project do?", "Give me an overview of the codebase\nI am new here."):
        context = pack(question)
        assert "src/berths/ (1 file)\n  booking.py: Booking\ntests/ (1 file)" in context["map"]
        assert context["passages"][0]["path"] == "README.md"
    assert not pack("how does this project book a berth?")["map"]
    assert not pack("Explain this\nBooking()")["map"]


@pytest.mark.parametrize("readme", ["packages/core/README.md", ".github/README.md", "docs/README.md"])
def test_the_readme_may_lie_elsewhere(repo, pack, readme):
    repo.write(readme, "# Quay\n\nBooks berths.\n")
    repo.write("packages/other/README.md", "# Other\n\nWhat this project does not do.\n")
    if readme.startswith("packages"):
        (repo.root / "README.md").symlink_to(readme)
    assert pack("what does this project do?")["passages"][0]["path"] == readme


def test_a_budget_of_nothing_leaves_only_the_pins(repo, pack):
    repo.write("a.py", functions(2))
    repo.write("b.py", functions(1, "other"))
    assert pack("step_0", 0) == empty_context()
    (passage,) = pack("step_0", 0, pins=[("b.py", 0, 0)])["passages"]
    assert passage["path"] == "b.py" and passage["reason"] == "pinned by the user"


def test_a_chore_gets_nothing(repo, pack):
    repo.write("tests/test_run.py", "def test_run_again():\n    assert run_the_tests()\n")
    assert pack("Run the tests again.") == empty_context()


def test_a_question_with_a_clear_answer_leaves_most_of_a_large_budget(repo, pack):
    repo.write("fees.py", "def apply_late_fee(invoice):\n    return invoice.days_overdue * 3\n")
    for number in range(10):
        repo.write(f"other_{number}.py", functions(6, f"invoice_{number}"))
    context = pack("where is the late fee of an invoice applied?", 20_000)
    assert context["passages"][0]["path"] == "fees.py"
    assert context["tokens"] < 2500


@pytest.mark.parametrize("question", ["step_1", "what does step_1 return?", "fix the offset in step_1"])
def test_a_function_that_is_asked_for_comes_whole(repo, pack, question):
    repo.write("a.py", functions(3, lines=120))
    assert shows(pack(question, 6000), functions(3, lines=120).split("\n\n\n")[1])


def test_no_file_gives_its_imports_alone(repo, pack):
    repo.write("fees.py", "def late_fee(days):\n    return days * 3\n")
    imports = "".join(f"from fees import late_fee as late_fee_{number}\n" for number in range(40))
    repo.write("user.py", f"{imports}\n\n{functions(2)}")
    for question in ("how large is the late fee?", "The late fee is wrong\nIt should count days."):
        passages = [item for item in pack(question)["passages"] if item["path"] == "user.py"]
        assert not passages or any("def step" in item["text"] for item in passages)


def test_a_pointer_names_its_symbol_and_signature(repo, pack):
    repo.write("a.py", functions(6))
    pointers = pack("amount offset", 600)["pointers"]
    assert pointers
    for pointer in pointers:
        assert pointer["signature"] == f"def {pointer['symbol']}(amount, offset):"


@pytest.mark.parametrize("seed", range(8))
def test_every_line_is_numbered_and_every_gap_is_marked(repo, pack, seed):
    random = Random(seed)
    repo.write("a.py", functions(random.randint(2, 9), lines=random.randint(2, 90)))
    lines = repo.read("a.py").split("\n")
    budget = random.randint(150, 2500)
    context = pack(f"It fails\ntotal_{random.randint(0, 60)} is wrong in step_{random.randint(0, 8)}", budget)
    assert context["passages"] and context["tokens"] <= budget
    rows = render_context(context).split("```")[1].strip("\n").split("\n")
    following = None
    for row in rows:
        gap = re.match(r"\[lines? (\d+)(?:-(\d+))? left out", row)
        first, _, text = (gap[1], "", "") if gap else row.partition("\t")
        assert gap or text == lines[int(first) - 1]
        assert following in (None, int(first))
        following = int(gap[2] or first) + 1 if gap else int(first) + 1
    assert not lines[following - 1].startswith(" ")  # The block accounts for the end of its last function.
