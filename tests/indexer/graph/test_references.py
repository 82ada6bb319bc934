"""`mc refs`, from a request to its rows. Each language's name resolution has a test file of its own."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.common.errors import UsageError
from indexer.graph import graph
from indexer.protocol import FindReferences, Scope
from tests.support.projects import Project, lines_of
from tests.support.repo import open_index

SHOP = """
    == shop/cart.py
    class Cart:
        def total(self):
            return tax() + len([])
    def tax():
        return rate()
    def rate():
        return tax()
    == shop/order.py
    from shop.cart import Cart
    def total():
        return Cart().total()
    == tests/test_order.py
    from shop import order
    order.total()
    """


@pytest.fixture
def shop(project):
    project.write_files(SHOP)
    return project


def defined(page):
    return [row["symbol"] for row in page["definitions"]]


@pytest.mark.parametrize(
    "name",
    [
        "Cart.total",
        " Cart::total() ",
        "Cart#total",
        "shop.cart.Cart.total",
        "cart.py:2",
        "shop/cart.py:3",
        "order.py:3:20",
    ],
)
def test_the_ways_to_name_a_definition(shop, name):
    assert defined(shop.refs(name)) == ["Cart.total"]


def test_a_name_with_several_definitions(shop):
    page = shop.refs("total")
    assert defined(page) == ["Cart.total", "total"]
    assert "shop/cart.py:2, shop/order.py:2" in page["notice"]
    assert defined(shop.refs("total", near="shop/order.py")) == ["total"]
    assert lines_of(shop.refs("total", near="tests")["references"]) == [
        ("tests/test_order.py", 2, "call", True)
    ]
    assert shop.refs("total", scope=Scope(excludes=("tests",)))["total"] == 1


def test_depth_follows_callers_and_callees_around_a_cycle(shop, monkeypatch):
    def steps(name, **options):
        return [(row["symbol"], row["depth"]) for row in shop.refs(name, **options)["references"]]

    assert steps("rate", depth=10**8) == [("tax", 1), ("Cart.total", 2), ("rate", 2), ("total", 3), ("", 4)]
    assert steps("order.total", callees=True, depth=2) == [("Cart", 1), ("Cart.total", 1), ("tax", 2)]
    monkeypatch.setattr(graph, "MAX_TRAVERSED_SYMBOLS", 1)
    assert "Only the nearest" in shop.refs("rate", depth=9)["notice"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (" ", "Give a name"),
        ("x" * 5000, "Give a name"),
        ("nope.py:1", "not an indexed file"),
        ("shop:1", "names 2 files"),
        ("cart.py:0", "No definition contains"),
        ("cart.py:999", "No definition contains"),
        ("notes.md:1", "No definition contains line 1 of notes.md"),
    ],
    ids=range(7),
)
def test_a_wrong_request_says_what_to_do(shop, name, message):
    shop.write("notes.md", "# total\n")
    with pytest.raises(UsageError, match=message):
        shop.refs(name)


@pytest.mark.parametrize(
    "name", ["tota", "TOTAL", "Order.tax", ".", "(", "a b", "%", "*", "\0", "\udcff", "'\"", "é:"]
)
def test_a_name_that_nothing_defines(shop, name):
    page = shop.refs(name)
    assert (page["definitions"], page["references"]) == ([], [])
    assert page["notice"].startswith("Nothing")


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-16", "\r\n")]
)
def test_encodings_and_line_endings_change_nothing(project, encoding, newline):
    text = "def größe(): ...\n\f\nprint('é', größe())\n"
    project.write("a.py", text)
    clean = project.refs("größe", columns=True)
    assert [(row["line"], row["column"]) for row in clean["references"]] == [(3, 13)]
    project.write("a.py", text.replace("\n", newline).encode(encoding))
    assert project.refs("größe", columns=True) == clean


def test_a_file_with_a_syntax_error_and_a_notebook(project):
    project.write("a.py", "def total(): ...\ndef broken(:\n    pass\nx = total()\n")
    cells = [("code", "from a import total"), ("markdown", "total()"), ("code", "1\ntotal()")]
    project.write(
        "n.ipynb", json.dumps({"cells": [{"cell_type": kind, "source": text} for kind, text in cells]})
    )
    rows = project.refs("total")["references"]
    assert [(row.get("cell"), row["line"]) for row in rows] == [(None, 4), (1, 1), (3, 2)]


def test_the_service_sees_each_save(repo):
    def callers():
        return [row["path"] for row in repo.client.ask(FindReferences("a.total"))["references"]]

    repo.write("a.py", "def total(): ...\n")
    repo.write("b.py", "def total(): ...\n")
    repo.write("use.py", "import door\ndoor.total()\n")
    repo.write("door.py", "from a import *\n")
    assert callers() == ["use.py"]
    repo.write("door.py", "from b import *\n")
    assert callers() == []


PATHS = st.sampled_from(["a.py", "b.py", "pkg/__init__.py", "pkg/a.py"])
LINES = st.sampled_from(
    [
        "def total(): ...",
        "class Cart:\n    def total(self): ...",
        "class Gift(Cart):\n    def total(self): ...",
        "from a import total, Cart",
        "from pkg import total as grand",
        "from .a import *",
        "from b import *",
        "import a",
        "total(); grand()",
        "a.total()",
        "Cart().total()",
        "def broken(",
    ]
)
CONTENTS = st.lists(LINES, min_size=2, max_size=6).map("\n".join)


@pytest.mark.parametrize("examples", [2, pytest.param(8, marks=pytest.mark.slow)])
def test_an_updated_graph_equals_a_new_one(project, tmp_path_factory, examples):
    def answers(subject):
        return [subject.refs(name, depth=2) for name in ("total", "Cart", "a.total")]

    @settings(max_examples=examples)
    @given(st.lists(st.tuples(PATHS, CONTENTS | PATHS | st.none()), min_size=4, max_size=12))
    def check(steps):
        for path, change in steps:
            file = project.root / path
            if change is None:
                file.unlink(missing_ok=True)
            elif not change.endswith(".py"):
                project.write(path, change)
            elif file.exists() and change != path:
                file.replace(project.write(change, ""))
            updated = answers(project)
        new = Project(project.root)
        with open_index(new.root, tmp_path_factory.mktemp("new")) as new.index:
            assert answers(new) == updated

    check()
