import pytest

from indexer.base.passages import render_context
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


def test_held_lines_are_skipped_unless_pinned(repo, pack):
    repo.write("a.py", functions(3))
    held = [["a.py", 0, 1, 32]]
    assert shows(pack("step_0"), "def step_0")
    context = pack("step_0", held=held)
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
