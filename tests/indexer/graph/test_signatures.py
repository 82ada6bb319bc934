import inspect

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.graph.signature_parser import parse_calls, parse_signatures


def read(reader, language, text, name="total"):
    offset = text.index(name)
    position = (text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))
    return reader(language, text, [position]).get(position)


def describe(signature):
    """As in "a b? k= ...": `b` is optional, `k` is given by keyword, and any number may follow."""
    words = [name + "=" * by_keyword + "?" * optional for name, optional, by_keyword in signature.parameters]
    return " ".join(words + ["..."] * signature.variadic + ["**"] * signature.variadic_keywords)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("python", "def total(self, a: Callable[..., int], /, b=1, *, c, **d): pass", "a b? c= **"),
        ("python", "def total[T](a,  # why\n *b: int, c: int = ...): pass", "a c=? ..."),
        ("javascript", "const total = async (a, b = 1, ...c) => a", "a b? ..."),
        ("javascript", "class A { total(a, b) {} }", "a b"),
        ("typescript", "function total<T>(this: X, a: T, b?: T, c = 1, ...d: T[]) {}", "a b? c? ..."),
        ("typescript", "interface A { total(a: (x?: number) => void): void }", "a"),
        ("vue", "<script>\nfunction total(a, b = 1) {}\n</script>", "a b?"),
        ("go", "package p\nfunc (c *C) total(a, b int, d ...string) (int, error) {}", "a b ..."),
        ("rust", "impl A { fn total<T>(&mut self, mut a: T, b: &str) {} }", "a b"),
        ("java", "class A { int total(final int a, String... b) {} }", "a ..."),
        ("c", "int total(void) {}", ""),
        ("c", "static char *total(const char *a, int b[], ...) {}", "a b ..."),
        ("cpp", "int A::total(const B &a, int b = 1) {}", "a b?"),
        ("csharp", "class A { int total(int a, int b = 1, params int[] c) {} }", "a b? ..."),
        ("php", "<?php function total(int $a, $b = 1, ...$c) {}", "a b? ..."),
        ("ruby", "def total(a, b = 1, c:, d: 2, &e)\nend", "a b? c= d=?"),
        ("ruby", "def total\nend", ""),
        ("kotlin", "fun total(a: Int, b: Int = 1, vararg c: Int) {}", "a b? ..."),
        ("scala", "def total(a: Int, b: Int = 1) = a", "a b?"),
        ("lua", "function total(a, b) end", "a? b?"),
    ],
)
def test_parameters(language, text, expected):
    assert describe(read(parse_signatures, language, text)) == expected


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("python", "cart.total(f(1, 2), a == b, c=3)", (2, {"c"}, False)),
        ("python", "total(1, *rest)", (1, set(), True)),
        ("typescript", "new total<A>({ a: 1, b }, [...c])", (2, set(), False)),
        ("javascript", "total(a = 1)", (1, set(), False)),
        ("go", "package p\nfunc f() { c.total(a, b...) }", (1, set(), True)),
        ("rust", "fn f() { assert_eq!(c.total(1, 2), 3); }", (2, set(), False)),
        ("java", "class A { void f() { c.total(1, x -> x); } }", (2, set(), False)),
        ("csharp", "class A { void f() { c.total(1, b: 2); } }", (1, {"b"}, False)),
        ("php", "<?php $c->total(1, b: 2);", (1, {"b"}, False)),
        ("ruby", "total 1, b: 2, &block", (1, {"b"}, False)),
        ("kotlin", "fun f() { c.total(1, b = 2) { it } }", (1, {"b"}, True)),
    ],
)
def test_arguments(language, text, expected):
    assert read(parse_calls, language, text)[:3] == expected


def test_a_list_that_belongs_to_another_name_is_not_taken():
    assert read(parse_calls, "python", "total.apply(1)") is None
    assert read(parse_signatures, "javascript", "const total = debounce((a) => a)") is None


@given(
    st.sampled_from(["", "a", "a, b=1", "a, *, b", "a=1, *r, b=2", "a, b, **k", "a, *r, c, **k"]),
    st.integers(0, 3),
    st.sets(st.sampled_from("abc")),
)
def test_a_signature_accepts_what_python_accepts(parameters, positional, keywords):
    try:
        inspect.signature(eval(f"lambda {parameters}: 0")).bind(*range(positional), **dict.fromkeys(keywords))
        binds = True
    except TypeError:
        binds = False
    written = ", ".join(["0"] * positional + [f"{keyword}=0" for keyword in keywords])
    signature = read(parse_signatures, "python", f"def total({parameters}): pass")
    assert signature.accepts(read(parse_calls, "python", f"total({written})")) == binds
