import pytest

from indexer.common.file_types import detect_language, known_languages
from indexer.files.content import Section
from indexer.parsing.chunks import chunk_section
from indexer.parsing.grammars import load_grammar

SAMPLES = {
    "a.py": (
        "LIMIT = 1\nclass Cart:\n    @property\n    async def total(self): ...\n",
        "LIMIT Cart Cart.total",
    ),
    "a.js": (
        "class Cart { total() {} clear = () => 1 }\nconst load = async () => {}\nexports.save = function () {}\n",
        "Cart Cart.total Cart.clear load save",
    ),
    "a.ts": (
        "interface Item { price(): number }\nnamespace Shop { export abstract class Cart<T> { total() {} } }\n",
        "Item Item.price Shop Shop.Cart Shop.Cart.total",
    ),
    "a.tsx": ("type Props = {}\nexport const Badge = (p: Props) => <b>{p}</b>\n", "Props Badge"),
    "a.go": (
        "package a\ntype Cart[T any] struct{}\nfunc (c *Cart[T]) Total() {}\nfunc New() {}\n",
        "Cart Cart.Total New",
    ),
    "a.rs": (
        "struct Cart<T>(T);\nmod sum { impl<T> Add for Cart<T> { fn add() {} } }\n",
        "Cart sum sum.Cart sum.Cart.add",
    ),
    "A.java": (
        "class Cart { Cart() {} int total() { return 1; } enum Kind { A } }\n",
        "Cart Cart.Cart Cart.total Cart.Kind",
    ),
    "a.kt": (
        "class Cart {\n  fun total(): Int = 1\n}\nobject Shop\nfun String.slug() {}\n",
        "Cart Cart.total Shop slug",
    ),
    "a.c": (
        "struct cart { int n; };\ntypedef int id;\nstatic char *name(struct cart *c) { return 0; }\n",
        "cart id name",
    ),
    "a.cpp": (
        "namespace shop {\ntemplate <class T> class Cart { int total(); };\nint& Cart<T>::size() { return n; }\n}\n",
        "shop shop.Cart shop.Cart.total shop.Cart.size",
    ),
    "a.cs": (
        "namespace Shop { class Cart { int Size { get; } void Add() {} } }\n",
        "Shop Shop.Cart Shop.Cart.Size Shop.Cart.Add",
    ),
    "a.rb": (
        "module Shop\n  class Cart\n    def self.load; end\n    def empty?; end\n  end\nend\n",
        "Shop Shop.Cart Shop.Cart.load Shop.Cart.empty?",
    ),
    "a.php": ("<?php\ntrait Sums { function total() {} }\nfunction load() {}\n", "Sums Sums.total load"),
    "a.swift": (
        "struct Cart { init() {} }\nextension Cart { func total() -> Int { 1 } }\n",
        "Cart Cart.init Cart Cart.total",
    ),
    "a.scala": ("object Shop { def open(): Int = 1 }\ncase class Cart(n: Int)\n", "Shop Shop.open Cart"),
    "a.ex": (
        "defmodule Shop.Cart do\n  def total(c) when c > 1, do: 1\n  defp zero, do: 0\n  use Other\nend\n",
        "Shop.Cart Shop.Cart.total Shop.Cart.zero",
    ),
    "a.hs": (
        "data Cart = Cart Int\nclass Sized a where\n  size :: a -> Int\ntotal :: Cart -> Int\ntotal c = 1\n",
        "Cart Sized Sized.size total",
    ),
    "a.lua": (
        "function Cart:total() end\nlocal function load() end\nCart.save = function() end\n",
        "Cart.total load Cart.save",
    ),
    "a.sh": ("load() { :; }\nfunction save { :; }\n", "load save"),
    "a.zig": (
        "pub const Cart = struct {\n    pub fn total() void {}\n};\nfn load() void {}\n",
        "Cart Cart.total load",
    ),
    # No query is written for this one: it gets the generic walk.
    "a.sol": ("contract Cart { function total() public {} }\n", "Cart Cart.total"),
}


@pytest.mark.parametrize("path", SAMPLES)
def test_qualified_symbols(path):
    source, expected = SAMPLES[path]
    section = chunk_section(path, Section(0, detect_language(path), source))
    assert [definition.qualified for definition in section.definitions] == expected.split()


@pytest.mark.parametrize("language", sorted(known_languages() - {"text", "cobol"}))
def test_every_listed_language_has_a_grammar_and_a_working_query(language):
    assert load_grammar(language).node_kind_count
    assert [chunk.end for chunk in chunk_section("a", Section(0, language, "a = 1\nb = 2\n")).chunks] == [2]
