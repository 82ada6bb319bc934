"""Definitions in a component's script, behind macros, and behind wrappers."""

import pytest

from indexer.common.file_types import detect_language
from indexer.files.content import Section
from indexer.parsing.chunks import chunk_section


def parse(path, source):
    return chunk_section(path, Section(0, detect_language(path), source))


def defined(path, source):
    return " ".join(f"{item.qualified}:{item.start}" for item in parse(path, source).definitions)


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        (
            "a.vue",
            '<template>\n<p>é {{ n }}</p>\n</template>\n<script setup lang="ts" generic="T extends A<B>">\n'
            "const n = ref<number>(0)\nfunction add(step: number) {}\n</script>\n"
            "<script>\nexport default { methods: { save() {} } }\n</script>\n",
            "n:5 add:6 save:9",
        ),
        (
            "a.vue",
            '<script lang="tsx">\nconst Row = () => <b>x</b>\nclass Cell {}\n</script>\n',
            "Row:2 Cell:3",
        ),
        ("a.vue", '<script src="a.js"></script>\n<style>\nfunction no() {}\n</style>\n', ""),
        (
            "a.svelte",
            "<script>\nexport let size\nfunction grow() {}\n</script>\n<p>{size}</p>\n",
            "size:2 grow:3",
        ),
        (
            "a.astro",
            "---\ninterface Props {}\n---\n<p><script>function ping() {}</script></p>\n",
            "Props:2 ping:4",
        ),
        (
            "a.html",
            '<script>function ping() {}</script>\n<script type="text/template">class A {}</script>',
            "ping:1",
        ),
    ],
)
def test_a_script_is_parsed_in_place(path, source, expected):
    assert defined(path, source) == expected


def test_a_long_script_is_cut_between_its_functions():
    body = "  total = total + amount * offset\n\n" * 25
    script = "".join(f"function step{number}() {{\n{body}}}\n" for number in range(3))
    chunks = parse("a.vue", f"<script setup>\n{script}</script>\n<template><p /></template>\n").chunks
    assert [(chunk.symbol, chunk.end) for chunk in chunks[:2]] == [("step0", 53), ("step1", 105)]


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        (
            "a.rs",
            "cfg_rt! {\n  impl Pool { fn spawn() {} }\n  cfg_io! { struct Deep; }\n}\n",
            "Pool:2 Pool.spawn:2 Deep:3",
        ),
        ("a.rs", "impl Pool {\n  cfg_rt! { fn spawn() {} }\n}\n", "Pool:1 Pool.spawn:2"),
        (
            "a.rs",
            "lazy_static! { static ref TABLE: u8 = 1; }\nthread_local!(static NOW: u8 = 1);\n",
            "TABLE:1 NOW:2",
        ),
        ("a.rs", "bitflags! { pub struct Flags: u32 { const A = 1; } }\n", "Flags:1"),
        ("a.rs", "#[tokio::main]\nasync fn main() { quote! { fn generated() {} }; }\n", "main:2"),
        (
            "a.h",
            "LIB_NAMESPACE_BEGIN\nclass LIB_EXPORT Widget final : public Base {\n  Q_OBJECT\n public:\n"
            "  LIB_MUST_USE int size() const LOCKS_EXCLUDED(mutex) { return 1; }\n  Widget* parent();\n};\n",
            "Widget:2 Widget.size:5 Widget.parent:6",
        ),
        ("a.h", 'struct DEPRECATED("é") Old { int a; };\nclass URL final : Base {};\n', "Old:1 URL:2"),
        (
            "a.cc",
            "LIB_INLINE Second ToSecond(Time t) { return 1; }\nTEST(Clock, Ticks) {}\n",
            "ToSecond:1 Clock.Ticks:2",
        ),
        (
            "a.c",
            "struct PACKED frame { int a; };\nint ZEXPORT deflate(int a) { return 0; }\n",
            "frame:1 deflate:2",
        ),
        (
            "a.rb",
            "class Cart\n  attr_reader :a, :b\n  scope :paid, -> {}\nend\n",
            "Cart:1 Cart.a:2 Cart.b:2 Cart.paid:3",
        ),
        ("a.py", "@app.get('/')\n@cache\nasync def home(): ...\ntype Rows = list[int]\n", "home:3 Rows:4"),
        (
            "a.ts",
            "@Component({})\nexport class Cart {\n  @Input() size = 1\n  save = debounce(() => 1)\n}\n",
            "Cart:2 Cart.size:3 Cart.save:4",
        ),
        (
            "a.jsx",
            "function List() {\n  const pick = useCallback(() => 1, [])\n  const ids = rows.map(row => row.id)\n}\n"
            "exports.load = guarded(async () => 1)\n",
            "List:1 List.pick:2 load:5",
        ),
    ],
)
def test_macros_decorators_and_wrappers_hide_nothing(path, source, expected):
    assert defined(path, source) == expected
