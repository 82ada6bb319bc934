import json

import pytest

from indexer.graph.edit_checks import find_unfinished_edits
from indexer.protocol import FindUnfinishedEdits
from tests.support.repo import Repo, open_index

FEES = "def late_fee(days, rate):\n    return days * rate\n"
SHOP = {
    "fees.py": FEES,
    "bill.py": "from fees import late_fee\n\ndef bill(days):\n    return late_fee(days, 2)\n",
    "other.py": "def other(late_fee):\n    return late_fee(1)  # late_fee\n",
    "tests/test_bill.py": "from bill import bill\n\ndef test_bill():\n    assert bill(1)\n",
}
SLUG = '''def slugify(title, limit):
    """A title as part of a URL."""
    cleaned = re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")
    if len(cleaned) > limit:
        cleaned = cleaned[:limit].rsplit("-", 1)[0]
    return cleaned or "untitled"
'''
SLUG_AGAIN = """def url_name(text, most):
    name = re.sub(r'[^a-z0-9]+', '-', text.lower()).strip('-')  # Dashes only.
    if len(name) > most:
        name = name[:most].rsplit('-', 1)[0]
    return name or 'page'
"""


@pytest.fixture(scope="module")
def check_edits(tmp_path_factory):
    """Writes the files, then the edits, each a whole text or a replacement, and returns what is unfinished."""
    repo = Repo(tmp_path_factory.mktemp("project"))

    def check_edits(files, edits):
        for file in [file for file in repo.root.rglob("*") if file.is_file()]:
            file.unlink()
        for path, text in files.items():
            repo.write(path, text)
        for path, edit in edits.items():
            repo.write(path, edit if isinstance(edit, str) else files[path].replace(*edit))
        index.refresh()
        return find_unfinished_edits(
            index, FindUnfinishedEdits({path: files.get(path, "") for path in edits})
        )

    with open_index(repo.root, tmp_path_factory.mktemp("index")) as index:
        yield check_edits


def summarize(unfinished):
    return [
        (
            item["kind"],
            item["symbol"],
            item["detail"],
            [f"{row['path']}:{row['line']}" for row in item["lines"]],
        )
        for item in unfinished["findings"]
    ]


def test_a_rename_reports_the_real_uses_and_the_tests(check_edits):
    unfinished = check_edits(SHOP, {"fees.py": ("late_fee", "penalty")})
    assert summarize(unfinished) == [("renamed", "late_fee", "penalty", ["bill.py:1", "bill.py:4"])]
    assert [test["symbol"] for test in unfinished["findings"][0]["tests"]] == ["test_bill"]


def test_a_half_updated_file_has_its_other_use_reported(check_edits):
    edits = {"fees.py": ("late_fee", "penalty"), "bill.py": ("import late_fee", "import penalty")}
    assert summarize(check_edits(SHOP, edits)) == [("renamed", "late_fee", "penalty", ["bill.py:4"])]


def test_a_removal_and_a_move_that_leaves_an_import_behind(check_edits):
    uses = ["bill.py:1", "bill.py:4"]
    assert summarize(check_edits(SHOP, {"fees.py": ""})) == [("removed", "late_fee", "", uses)]
    assert summarize(check_edits(SHOP, {"fees.py": "", "late.py": FEES})) == [
        ("moved", "late_fee", "late.py", uses)
    ]


@pytest.mark.parametrize("parameters", ["(days, rate, cap)", "(days)", "(rate, days)", "(days, *, rate)"])
def test_a_signature_that_a_call_no_longer_fits(check_edits, parameters):
    unfinished = check_edits(SHOP, {"fees.py": ("(days, rate)", parameters)})
    assert summarize(unfinished) == [("signature", "late_fee", parameters, ["bill.py:4"])]


@pytest.mark.parametrize(
    "edits",
    [
        {"fees.py": ("late_fee", "penalty"), "bill.py": ("late_fee", "penalty")},
        {"fees.py": FEES.replace("late_fee", "penalty") + "late_fee = penalty\n"},
        {"fees.py": "def __getattr__(name):\n    if name == 'late_fee':\n        return max\n"},
        {"fees.py": "", "late.py": FEES, "bill.py": ("from fees", "from late")},
        {"fees.py": "from late import late_fee\n", "late.py": FEES},
        {"fees.py": "from library import late_fee\n"},
        {"fees.py": ("rate)", "rate, cap=None)")},
        {"fees.py": ("(days, rate)", "(days: int, rate: float = 1) -> float")},
        {"fees.py": ("days", "overdue")},
        {"fees.py": ("rate)", "rate, cap)"), "bill.py": ("2)", "2, 9)")},
        {"fees.py": ("days, rate", "rate, days"), "bill.py": ("days, 2", "2, days")},
        {"notes.md": "late_fee"},
    ],
)
def test_a_finished_change_has_no_findings(check_edits, edits):
    assert summarize(check_edits(SHOP, edits)) == []


def test_a_file_with_new_syntax_errors_is_not_checked(check_edits):
    assert check_edits(SHOP, {"fees.py": ("def late_fee(", "def (")}) == {
        "findings": [],
        "broken": ["fees.py"],
    }


CART = {
    "cart.py": "class Cart:\n    def __init__(self, owner):\n        pass\n\n"
    "    def net_total(self, tax):\n        return tax\n\n    def close(self):\n        pass\n",
    "gift.py": "from cart import Cart\n\nclass Gift(Cart):\n    def net_total(self, tax):\n"
    "        return Cart.net_total(self, tax)\n\nCart('me').close()\n",
    "use.py": "def use(thing):\n    thing.close()\n",
}


def test_methods_their_overrides_and_constructors(check_edits):
    left = ["gift.py:4", "gift.py:5"]
    assert summarize(check_edits(CART, {"cart.py": ("net_total", "net")})) == [
        ("renamed", "Cart.net_total", "net", left)
    ]
    assert summarize(check_edits(CART, {"cart.py": ("self, tax", "self, tax, rate")}))[0][3] == left
    assert summarize(check_edits(CART, {"cart.py": ("owner", "owner, shop")}))[0][3] == ["gift.py:7"]
    assert summarize(check_edits(CART, {"cart.py": ("close", "shut")}))[0][3] == ["gift.py:7"]
    assert [item[1] for item in summarize(check_edits(CART, {"cart.py": ("Cart", "Basket")}))] == ["Cart"]


def test_a_rare_name_on_an_unknown_receiver_is_reported_as_uncertain(check_edits):
    files = {"cart.py": CART["cart.py"], "use.py": "def use(cart):\n    cart.net_total(1)\n"}
    (finding,) = check_edits(files, {"cart.py": ("net_total", "net")})["findings"]
    assert (finding["total"], finding["certain"]) == (1, False)


def test_an_override_of_a_library_method_may_be_removed(check_edits):
    job = "from threading import Thread\n\nclass Job(Thread):\n    x = 1\n"
    files = {
        "job.py": job + "    def run(self):\n        pass\n",
        "use.py": "from job import Job\nJob().run()\n",
    }
    assert summarize(check_edits(files, {"job.py": job})) == []


@pytest.mark.parametrize(
    ("defining", "definition", "using", "use", "parameter"),
    [
        ("a.go", "package p\nfunc fee(d int) int { return d }", "b.go", "package p; var x = fee(1)", "d int"),
        (
            "a.ts",
            "export function fee(d: number) {}",
            "b.ts",
            "import { fee } from './a'; fee(1)",
            "d: number",
        ),
        ("src/a.rs", "pub fn fee(d: u8) {}", "src/lib.rs", "mod a; fn f() { a::fee(1); }", "d: u8"),
        ("A.java", "class A { static void fee(int d) {} }", "B.java", "class B { { A.fee(1); } }", "int d"),
        ("a.c", "int fee(int d) { return d; }", "b.c", "int f() { return fee(1); }", "int d"),
    ],
)
def test_other_languages(check_edits, defining, definition, using, use, parameter):
    files = {defining: definition, using: use}
    another = f"{parameter}, {parameter.replace('d', 'e')}"
    for kind, edit in [("renamed", ("fee", "charge")), ("signature", (parameter, another))]:
        assert [(item[0], item[3]) for item in summarize(check_edits(files, {defining: edit}))] == [
            (kind, [f"{using}:1"])
        ]


def test_a_call_that_another_overload_accepts_is_not_reported(check_edits):
    files = {"A.java": "class A { static void fee(int d) {} }", "B.java": "class B { { A.fee(1); } }"}
    assert (
        summarize(
            check_edits(files, {"A.java": ("(int d) {}", "(int d, int e) {} static void fee(long d) {}")})
        )
        == []
    )


def test_a_use_in_a_notebook_has_its_cell(check_edits):
    cells = [{"cell_type": "code", "source": text} for text in ("import fees", "fees.late_fee(1, 2)")]
    files = {"fees.py": FEES, "n.ipynb": json.dumps({"cells": cells})}
    (line,) = check_edits(files, {"fees.py": ""})["findings"][0]["lines"]
    assert (line["path"], line["cell"], line["line"]) == ("n.ipynb", 2, 1)


def test_a_new_function_that_nearly_duplicates_another(check_edits):
    assert summarize(check_edits({"text.py": SLUG}, {"pages.py": SLUG_AGAIN})) == [
        ("repeat", "url_name", "slugify", ["text.py:1"])
    ]


@pytest.mark.parametrize(
    "edits",
    [
        {"text.py": "", "pages.py": SLUG},
        {"text.py": ("slugify", "slug")},
        {"tests/test_pages.py": SLUG_AGAIN},
        {"late.py": FEES.replace("late_fee", "penalty")},
        {
            "pages.py": SLUG_AGAIN.replace("lower", "upper")
            .replace("strip", "center")
            .replace("rsplit", "join")
        },
    ],
)
def test_what_is_not_a_duplicate(check_edits, edits):
    assert summarize(check_edits({"text.py": SLUG, "fees.py": FEES}, edits)) == []


def test_functions_with_different_callees_are_not_duplicates(check_edits):
    helpers = "def as_csv(text):\n    pass\n\ndef as_json(text):\n    pass\n"
    files = {"forms.py": helpers, "text.py": "from forms import *\n" + SLUG.replace("len(", "as_csv(")}
    parallel = files["text.py"].replace("as_csv", "as_json").replace("slugify", "other")
    assert summarize(check_edits(files, {"pages.py": parallel})) == []


def test_a_method_removed_from_a_subclass_of_a_library_type_is_reported_as_uncertain(check_edits):
    job = "from threading import Thread\n\nclass Job(Thread):\n    x = 1\n"
    files = {
        "job.py": job + "    def late_fee(self):\n        pass\n",
        "use.py": "import job\njob.Job().late_fee()\n",
    }
    (finding,) = check_edits(files, {"job.py": job})["findings"]
    assert (finding["kind"], finding["certain"]) == ("removed", False)
