"""`mc refs` and `mc impact`, as a user runs them."""

import pytest

from tests.support.terminal import finish, plain, spawn

CART = "class Cart:\n    def total(self):\n        return tax()\n\ndef tax():\n    return 1\n"
API = """\
from shop.cart import Cart

def checkout(cart: Cart):
    return cart.total()  # [bold]\x1b[31m

def preview(thing):
    return thing.total()
"""
TEST = "from shop.api import checkout\n\ndef test_checkout():\n    assert checkout(None)\n"


@pytest.fixture
def shop(repo):
    repo.write("shop/cart.py", CART)
    repo.write("shop/api.py", API)
    repo.write("tests/test_api.py", TEST)
    repo.commit()
    return repo


def test_refs_in_each_form(shop):
    assert shop.mc("refs", "Cart.total", "--depth", "2", "--exclude", "nothing").stdout.splitlines() == [
        "Definitions (1)",
        "  shop/cart.py:2-3  Cart.total  def total(self):",
        "References (1)",
        "  shop/api.py:4  checkout  return cart.total()  # [bold]␛[31m",
        "Possible references (1)",
        "  shop/api.py:7  preview  return thing.total()",
        "References at depth 2 (2)",
        "  tests/test_api.py:1  from shop.api import checkout",
        "  tests/test_api.py:4  test_checkout  assert checkout(None)",
    ]
    assert shop.json("refs", "tax")["references"] == [
        {
            "path": "shop/cart.py",
            "line": 3,
            "symbol": "Cart.total",
            "text": "        return tax()",
            "kind": "call",
            "certain": True,
            "depth": 1,
        }
    ]
    assert (
        shop.mc("refs", "./cart.py:5", "--vimgrep", cwd="shop").stdout
        == "cart.py:3:16:        return tax()\n"
    )
    assert shop.mc("refs", "checkout", "-l").stdout == "tests/test_api.py\n"
    assert "Callees (1)\n  shop/cart.py:5  tax" in shop.mc("refs", "total", "--callees").stdout
    assert "1 more. Add --offset 1." in shop.mc("refs", "total", "--limit", "1").stderr
    assert "fewer filters" in shop.mc("refs", "total", "--path", "tests").stderr
    assert "No references" in shop.mc("refs", "preview").stderr
    assert "Did you mean `checkout`?" in shop.mc("refs", "chekcout").stderr
    assert "not an indexed file" in shop.mc("refs", "nope.py:1", status=2).stderr
    assert "whole number" in shop.mc("refs", "total", "--depth", "0", status=2).stderr
    assert "cart.total()  # [bold]␛[31m" in plain(finish(spawn(shop, "refs", "total")))


def test_a_usual_refs_imports_nothing_slow(shop):
    done = shop.mc("refs", "total", "--depth=2", "--path", "shop", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "checkout" in done.stdout
    assert not {"typer", "rich", "pydantic", "agent"} & set(done.stderr.split())


def test_impact_in_each_form(shop):
    assert "No indexed file has changed since the last commit." in shop.mc("impact").stderr
    shop.write("shop/cart.py", CART.replace("1", "2"))
    assert shop.mc("impact").stdout.splitlines() == [
        "Changed (1)",
        "  shop/cart.py:5  tax  (modified)",
        "Callers (1)",
        "  shop/cart.py:3  Cart.total  return tax()",
        "Tests to run (1)",
        "  tests/test_api.py:3  test_checkout",
    ]
    shop.commit()
    assert shop.mc("impact", "HEAD~1", "--tests", cwd="tests").stdout == "test_api.py\n"
    assert shop.json("impact") == {"symbols": [], "callers": [], "tests": []}
    assert "not a commit" in shop.mc("impact", "nope", status=2).stderr
    assert "only one" in shop.mc("impact", "--tests", "--json", status=2).stderr
