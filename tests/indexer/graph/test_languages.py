"""The languages whose imports are not followed, and PHP."""

import pytest

from indexer.graph.languages import LANGUAGE_RULES
from indexer.parsing.grammars import QUERY_FOLDER

# In each, line 1 or 2 defines `total`, and the last two lines hold a comment and a call.
SAMPLES = {
    "a.sh": "total() { :; }\n# total\ntotal 1",
    "a.c": "int total(void) { return 1; }\n// total()\nint twice(void) { return total(); }",
    "a.cpp": "struct Cart { int total() { return 1; } };\n// total()\nint twice(Cart &c) { return c.total(); }",
    "a.cu": "__device__ int total() { return 1; }\n// total()\n__global__ void twice() { total(); }",
    "a.cs": "class Cart { int total() { return 1; }\n// total()\nint Twice(Cart c) { return c.total(); } }",
    "a.ex": "defmodule Cart do\ndef total(a), do: a\n# total(1)\ndef twice(a), do: total(a) end",
    "a.hs": "total :: Int -> Int\ntotal a = a\n-- total 1\ntwice a = total a",
    "a.kt": "fun total(): Int = 1\n// total()\nfun twice(): Int = total()",
    "a.lua": "function total() end\n-- total()\ntotal()",
    "a.php": "<?php\nfunction total() {}\n// total()\ntotal();",
    "a.rb": "def total(a) = a\n# total(1)\ntotal(1)",
    "a.scala": "object Cart { def total(): Int = 1\n// total()\ndef twice(): Int = total() }",
    "a.swift": "func total() -> Int { 1 }\n// total()\nfunc twice() -> Int { total() }",
    "a.zig": "fn total() u8 { return 1; }\n// total()\nfn twice() u8 { return total(); }",
}


def test_every_language_with_a_symbol_query_has_references():
    with_symbols = {file.stem for file in QUERY_FOLDER.glob("*.scm")}
    assert with_symbols == {
        file.stem for file in (QUERY_FOLDER.parents[1] / "graph/queries").glob("*.scm")
    } - {
        "jsx",
        "types",
    }
    assert with_symbols - {"ecmascript"} <= LANGUAGE_RULES.keys()


@pytest.mark.parametrize("path", SAMPLES)
def test_a_call_is_found_and_a_comment_is_not(project, path):
    project.check("total", f"== {path}\n{SAMPLES[path]}  <- call\n")


def test_one_language_does_not_use_anothers_definitions(project):
    project.check("total", "== a.py\ndef total(): ...\n== a.js\nthing.total()\n== a.md\ntotal()\n")


def test_php_namespaces_traits_and_receivers(project):
    project.check(
        "Sums::total",
        r"""
        == Sums.php
        <?php
        namespace Shop\Concerns;
        trait Sums { public function total() {} }
        == Cart.php
        <?php
        namespace Shop;
        use Shop\Concerns\Sums as Adds;
        class Cart { use Adds; }
        class Order { function total() {} }
        function ring(Cart $cart, Order $order, $thing) {
            $cart->total();  <- call
            (new \Shop\Cart())->total();  <- call
            $order->total();
            $thing->total();  <- call?
        }
        """,
    )
