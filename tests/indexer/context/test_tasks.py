"""What each kind of task gets besides its most relevant code."""

import pytest

from indexer.passages import render_context
from tests.support.repo import functions

FEES = '''from money import round_cents


def late_fee(invoice):
    """The charge for each overdue day."""
    return round_cents(invoice.days * 3)
'''
MONEY = """def round_cents(
    value: float,
    places: int = 2,
) -> float:
    scale = 10**places
    return int(value * scale) / scale
"""
BILL = """from fees import late_fee


def close(bill):
    # The late_fee is added last.
    return bill.sum + late_fee(bill)
"""
TEST = """import pytest

from fees import late_fee

OVERDUE = object()


def test_nothing_else():
    assert {filler}


def test_three_a_day():
    charge = late_fee(OVERDUE)
    assert charge == 3, "each day past the date that is due costs three, whatever the sum"
""".format(filler=" + ".join(["1"] * 200))


@pytest.fixture
def shop(repo):
    repo.write("fees.py", FEES)
    repo.write("money.py", MONEY)
    repo.write("bill.py", BILL)
    repo.write("guide.md", "# Charges\n\nCall `late_fee` once.\n")
    repo.write("tests/test_fees.py", TEST)
    repo.write("tests/test_steps.py", functions(3, "test_step"))
    return repo


def texts(context, path):
    return "\n".join(item["text"] for item in context["passages"] if item["path"] == path)


def test_a_change_gets_its_code_then_its_test_then_the_signatures(shop, pack):
    shop.write("money.py", MONEY.replace("    return", "    value += 0.0 * scale\n" * 300 + "    return"))
    context = pack("Fix the charge for overdue days")
    assert context["passages"][0]["path"] == "fees.py"
    test = texts(context, "tests/test_fees.py")
    assert "def test_three_a_day" in test and "from fees import late_fee" in test
    assert "test_nothing_else" not in test
    assert context["passages"][-1]["reason"] == "nearest test"
    signatures = [
        pointer["signature"] for pointer in context["pointers"] if pointer["reason"] == "called above"
    ]
    assert signatures == ["def round_cents(value: float, places: int = 2) -> float:"]


def test_asking_for_a_test_does_not_change_the_context(shop, pack):
    assert pack("Fix the charge for overdue days, and add a test.") == pack("Fix the charge for overdue days")


def test_a_question_gets_no_test(shop, pack):
    assert not texts(pack("where is the charge for overdue days?"), "tests/test_fees.py")


@pytest.mark.parametrize("request_form", ["What do {} add?", "Fix the offset in {}", "How do {} work?"])
def test_functions_that_are_named_come_whole_though_the_request_has_a_clear_answer(repo, pack, request_form):
    repo.write("long.py", functions(40, lines=110))
    context = pack(request_form.format("step_7, step_20, step_25 and step_35"), budget=6000)
    assert texts(context, "long.py").count("total_109 =") == 4


def test_under_a_tight_budget_the_code_comes_first(shop, pack):
    context = pack("Fix the charge for overdue days", 60)
    assert {item["path"] for item in context["passages"]} == {"fees.py"}


def test_a_test_that_only_history_links_is_found(repo, pack):
    repo.git("init", "-q")
    for name in "abc":
        repo.write(f"tests/test_{name}.py", "def test_it():\n    assert True\n")
    repo.commit()
    for number in range(3):
        repo.write("fees.py", f"def late_fee(days):\n    return days * {number}\n")
        repo.write("tests/test_b.py", f"def test_it():\n    assert {number}\n")
        repo.commit()
    tests = [
        item["path"] for item in pack("Fix the late fee")["passages"] if item["reason"] == "nearest test"
    ]
    assert tests[0] == "tests/test_b.py"


def test_rust_keeps_its_tests_in_the_file(repo, pack):
    others = "".join(f"pub fn other_{number}() -> u32 {{\n    {'1 + ' * 60}1\n}}\n\n" for number in range(12))
    case = "    #[test]\n    fn three() {\n        assert_eq!(super::late_fee(1), 3);\n    }\n"
    fee = "pub fn late_fee(days: u32) -> u32 {\n    days * 3\n}\n\n"
    repo.write("src/lib.rs", f"{fee}{others}#[cfg(test)]\nmod tests {{\n{case}}}\n")
    assert "fn three()" in texts(pack("Fix late_fee"), "src/lib.rs")


@pytest.mark.parametrize(
    "question",
    ["Who calls late_fee?", "what breaks if I change `late_fee`?", "where is late_fee() used?"],
)
def test_a_question_about_uses_gets_the_callers(shop, pack, find, question):
    context = pack(question)
    assert "late_fee(bill)" in texts(context, "bill.py")
    assert "late_fee(OVERDUE)" in texts(context, "tests/test_fees.py")
    assert not texts(context, "guide.md")
    assert "every reference" in context["notice"]
    assert find(question)[0]["path"] == "bill.py"


def test_the_callers_of_another_definition_of_the_name_are_left_out(repo, pack):
    repo.write("cart.py", "class Cart:\n    def total(self): ...\n\n\nclass Tab:\n    def total(self): ...\n")
    repo.write("one.py", "from cart import Cart\n\n\ndef pay(cart: Cart):\n    return cart.total()\n")
    repo.write("two.py", "from cart import Tab\n\n\ndef pay(tab: Tab):\n    return tab.total()\n")
    assert {item["path"] for item in pack("who calls Cart.total?")["passages"]} == {"cart.py", "one.py"}


def test_a_rename_gets_every_mention_or_says_how_many_are_left(shop, pack):
    context = pack("Rename late_fee to overdue_fee")
    assert "Call `late_fee` once." in texts(context, "guide.md")
    assert "# The late_fee is added last." in texts(context, "bill.py")
    assert "every line" in context["notice"]
    assert "lines with `late_fee` in" in pack("Rename late_fee to overdue_fee", 150)["notice"]


def test_how_it_works_gets_the_path_of_calls(shop, pack):
    context = pack("how does the charge for overdue days work?")
    assert texts(context, "money.py") == MONEY.rstrip()


def test_an_explanation_starts_in_the_source_with_the_whole_function(repo, pack):
    steps = "".join(
        f"    state_{number} = advance(state_{number - 1}, {number})\n" for number in range(1, 90)
    )
    repo.write(
        "runner.py", f'def attempt(state_0):\n    """Retry a failed test."""\n{steps}    return LAST\n'
    )
    repo.write("tests/harness.py", "def launch(name):\n    a = name\n    b = a\n    return b\n")
    repo.write(
        "tests/test_retry.py",
        "from tests.harness import launch\n\n\ndef test_retry_of_a_failed_test():\n    launch('retry')\n",
    )
    context = pack("how does it retry a failed test?")
    assert context["passages"][0]["path"] == "runner.py"
    assert "return LAST" in texts(context, "runner.py")
    assert "used by test_" not in render_context(context)
