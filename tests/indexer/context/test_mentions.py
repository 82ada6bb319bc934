import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.context.builder import build_context
from indexer.context.mentions import read_mentions
from indexer.passages import render_context
from indexer.protocol import GetContext, Pin, ReadMentions

FILES = {
    "src/format.py": "import os\n\n\n@cache\nclass Formatter:\n    def render(self): ...\n",
    "src/util.py": "def cache(function): ...\ndef route(path): ...\ndef name(): ...\n",
    "src/my notes.md": "# Notes\n",
    "web/util.py": "x = 1\n",
    "web/Component.ts": "export function Component() {}\n",
    "types/a.d.ts": "type A = 1\n",
    "tests/test_format.py": "def test_render(): ...\n",
    "shop/shop.go": "package shop\n\nfunc (c *Cart) Total() {}\n\nfunc (b Bag) Total() {}\n",
    "data.bin": b"\0\0",
    ".env": "KEY=1\n",
}
PINNED = {
    "explain @src/format.py.": [("src/format.py", 0, 0)],
    "(@src/format.py:4-5) or @format.py#L6?": [("src/format.py", 4, 5), ("src/format.py", 6, 6)],
    'read @"src/my notes.md"': [("src/my notes.md", 0, 0)],
    "解释@src/format.py。": [("src/format.py", 0, 0)],
    "what is in @src/ and @web?": [("src", 0, 0), ("web", 0, 0)],
    "what is @Formatter's job?": [("src/format.py", 4, 6)],
    "@Formatter": [("src/format.py", 4, 6)],
    "@Formatter\nwhy is it slow?": [("src/format.py", 4, 6)],
    "@Formatter.render() is slow": [("src/format.py", 6, 6)],
    "explain @(*Cart).Total": [("shop/shop.go", 3, 3)],
    "explain @Cart::Total and @Bag#Total": [("shop/shop.go", 3, 3), ("shop/shop.go", 5, 5)],
    "fix these:\n  - @web/util.py": [("web/util.py", 0, 0)],
}
WARNED = {
    "explain @nope.py": "no such file",
    "explain @lib/nope.py:3": "no such file",
    "explain @nope/": "no such file or folder",
    "explain @src/formt.py": "Did you mean @src/format.py?",
    "explain @util.py": "Say which: @src/util.py or @web/util.py.",
    "explain @Formater": "Did you mean `Formatter`?",
    "explain @src/format.py:90": "past its end",
    "explain @src/format.py:5-2": "the first comes first",
    "explain @data.bin": "binary",
    "explain @absent.png": "no such image",
    "explain @.env": "credential file",
    "explain @../": "outside the repository",
}
ONLY_TEXT = [
    "mail ann@src/format.py or bob@example.com, ask @alice, see @example.org",
    "install @scope/package, @types/node, @babel/core@7.1 and @angular/core/testing.js",
    "why does @app.route or @functools.cache or @property fail?",
    "this fails:\n@cache\ndef f(): ...",
    "this fails:\n@route('/x')\n@cache\nasync def f():",
    "@Component({\n  selector: 'a'\n})",
    "@Component\npublic class A {",
    "class A:\n    @cache\n    @web\n    def f(self): ...",
    "+@cache\n-    @route\n@@ -1,2 +1,2 @@",
    " * @name the name\n@name = name",
    "```\n@Formatter\n@nope.py\n```\nand `@cache`",
    "import x from '@/lib/x.ts' and @/lib/x.ts, @ 5 pm",
]


@pytest.fixture
def read(repo, index):
    for path, content in FILES.items():
        repo.write(path, content)
    index.refresh()

    def read(text, folder=""):
        mentions = read_mentions(index, ReadMentions(text, folder))
        return [tuple(pin.values()) for pin in mentions["pins"]], mentions["warnings"]

    return read


def test_a_file_a_folder_or_a_definition_is_pinned(read):
    assert {text: read(text) for text in PINNED} == {text: (pins, []) for text, pins in PINNED.items()}
    assert read("@util.py and @../src/", folder="web") == ([("web/util.py", 0, 0), ("src", 0, 0)], [])


def test_a_name_that_was_meant_to_pin_gets_a_warning(read):
    for text, cause in WARNED.items():
        pins, warnings = read(text)
        assert not pins and [cause in warning for warning in warnings] == [True], (text, warnings)


def test_addresses_packages_and_pasted_code_are_only_text(read):
    assert {text: read(text) for text in ONLY_TEXT} == dict.fromkeys(ONLY_TEXT, ([], []))


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*' @@/.:"`(\n\0~*', "src", "util.py", "..", "1", "Formatter", "x" * 300])))
def test_any_request_pins_only_what_is_there(repo, read, pieces):
    pins, _ = read("".join(pieces))
    assert all((repo.root / path).exists() and not path.startswith("..") for path, _, _ in pins)


def test_a_folder_gives_its_outline(read, index):
    context = build_context(index, GetContext("what is here?", 2000, (Pin("src"), Pin("tests"))))
    text = render_context(context)
    assert "Outline of src/:\nsrc/ (3 files)\n" in text and "  format.py: Formatter, render" in text
    assert "Outline of tests/:\ntests/ (1 file)\n  test_format.py: test_render" in text


def test_a_pin_under_any_budget_raises_nothing(read, index):
    for budget in range(1, 80, 3):
        context = build_context(index, GetContext("x", budget, (Pin("src/format.py"), Pin("src"))))
        assert all(passage["text"] in FILES[passage["path"]] for passage in context["passages"])
