import re

import pytest

from indexer.common.file_types import detect_language, known_languages
from indexer.files.content import Section
from indexer.graph.languages import LANGUAGE_RULES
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


# Each text is one definition, from its first line to its last. A line that starts with `|` is around it.
WHOLE_DEFINITIONS = [
    ("a.py", "total", "def total(\n  a,\n):\n  return a"),
    ("a.js", "total", "const total = async (a) =>\n  a +\n  1"),
    ("a.ts", "Cart.total", "|class Cart {\nget total(): number {\n  return 1\n}\n|}"),
    ("a.tsx", "Total", "const Total = memo(() => (\n  <b />\n))"),
    ("a.vue", "total", "|<script setup>\nconst total = computed(() => {\n  return 1\n})\n|</script>"),
    ("a.svelte", "total", "|<script>\nfunction total() {\n  return 1\n}\n|</script>"),
    ("a.astro", "total", "|---\nfunction total() {\n  return 1\n}\n|---"),
    ("a.go", "total", "|package a\nfunc total() int {\n  return 1\n}"),
    ("a.go", "total", "|package a\n|var (\ntotal = func() {\n}\n|)"),
    ("a.rs", "total", "fn total<T>() -> u8\nwhere T: Copy {\n  1\n}"),
    ("A.java", "A.total", "|class A {\nint total()\n  throws E {\n  return 1;\n}\n|}"),
    ("a.php", "total", "|<?php\nfunction total()\n{\n  return 1;\n}"),
    ("a.c", "total", "static int\ntotal(void)\n{\n  return 1;\n}"),
    ("a.cpp", "A.total", "int A::total() const\n{\n  return 1;\n}"),
    ("a.cu", "total", "__global__ void total()\n{\n}"),
    ("a.cs", "A.Total", "|class A {\nint Total() =>\n  1;\n|}"),
    ("a.kt", "total", "fun total(): Int =\n  1"),
    ("a.kt", "total", "val total: Int\n  get() {\n    return 1\n  }"),
    ("a.kt", "total", "var total: Int = 0\n  get() = field\n  set(value) {\n    field = value\n  }"),
    ("a.scala", "total", "def total(): Int =\n  val a = 1\n  a"),
    ("a.swift", "total", "func total() -> Int {\n  1\n}"),
    ("a.rb", "total", "def total\n  1\nrescue\n  0\nend"),
    ("a.ex", "total", "def total(a)\n    when a > 1 do\n  a\nend"),
    ("a.hs", "total", "total a\n  | a > 1 = b\n  where b = 1"),
    ("a.zig", "total", "fn total() u8 {\n  return 1;\n}"),
    ("a.lua", "total", "local function total()\n  return 1\nend"),
    ("a.sh", "total", "total()\n{\n  echo 1\n}"),
    ("a.dart", "total", "int total(int a) {\n  return a;\n}"),
    ("a.dart", "total", "int get total =>\n  1;"),
    ("a.dart", "Total", "typedef Total = int Function(\n  int a);"),
    ("a.dart", "A.total", "|class A {\nFuture<int> total() async {\n  return 1;\n}\n|}"),
    ("a.dart", "A.total.add", "|class A { void total() {\nint add() {\n  return 1;\n}\n|} }"),
    ("a.dart", "A.empty", "|class A {\nA.empty()\n  : n = 0 {\n}\n|}"),
    ("a.dart", "A.load", "|class A {\nfactory A.load() {\n  return A();\n}\n|}"),
    ("a.dart", "String.total", "|extension Sums on String {\nint total() {\n  return 1;\n}\n|}"),
    ("a.m", "A.add", "|@implementation A\n- (int)add:(int)a\n  to:(int)b {\n  return 1;\n}\n|@end"),
    ("a.m", "total", "int total(void) {\n  return 1;\n}"),
    ("a.h", "A", "@interface A : NSObject\n- (int)total;\n@end"),
    ("a.sql", "total", "CREATE FUNCTION total() RETURNS int AS $$\n  SELECT 1;\n$$ LANGUAGE sql;"),
    ("a.prisma", "Site", "model Site {\n  id Int @id\n}"),
    ("a.prisma", "Role", "enum Role {\n  ADMIN\n}"),
    ("a.prisma", "Address", "type Address {\n  city String\n}"),
    ("a.prisma", "Totals", "view Totals {\n  sum Int\n}"),
    ("a.graphql", "Site", "input Site {\n  id: ID\n}"),
    ("a.graphql", "Query.site", "|extend type Query {\nsite(\n  id: ID\n): Site\n|}"),
    ("a.graphql", "Sites", "query Sites {\n  sites { id }\n}"),
    ("a.proto", "Cart.Item", "|message Cart {\nmessage Item {\n  int32 id = 1;\n}\n|}"),
    ("a.proto", "Shop.Get", "|service Shop {\nrpc Get(Id) returns (Cart) {\n}\n|}"),
    ("a.tf", "aws_vpc.main", 'resource "aws_vpc" "main" {\n  a = 1\n}'),
    ("a.tf", "data.aws_ami.main", 'data "aws_ami" "main" {\n  a = 1\n}'),
    ("a.tf", "var.region", 'variable "region" {\n  a = 1\n}'),
    ("a.tf", "module.network", 'module "network" {\n  a = 1\n}'),
    ("a.tf", "local.tags", "|locals {\ntags = {\n  a = 1\n}\n|}"),
    # These get the generic walk.
    ("a.f90", "total", "subroutine total(a)\n  a = 1\nend subroutine"),
    ("a.vim", "Total", "function Total()\n  return 1\nendfunction"),
]


@pytest.mark.parametrize(("path", "qualified", "text"), WHOLE_DEFINITIONS)
def test_a_definition_includes_its_body(path, qualified, text):
    source = re.sub(r"(?m)^\|", "", text) + "\n"
    own = [number for number, line in enumerate(text.split("\n"), 1) if not line.startswith("|")]
    definitions = chunk_section(path, Section(0, detect_language(path, source), source)).definitions
    assert [(item.start, item.end) for item in definitions if item.qualified == qualified] == [
        (own[0], own[-1])
    ]


def test_that_table_has_every_language_with_references():
    assert LANGUAGE_RULES.keys() <= {detect_language(path) for path, _, _ in WHOLE_DEFINITIONS}
