import pytest

from indexer.protocol import FindDefinitions
from indexer.search.symbols import find_definitions

# In each, the definition of `total` is all that lies between the lines with BEFORE and AFTER.
SOURCES = {
    "a.py": "BEFORE = 1\n# Adds up.\n@route(\n    '/x',\n)\n@cache\ndef total():\n    return 1\nAFTER = 2\n",
    "b.py": "class Cart:\n    BEFORE = {\n        1: 2,\n    }  # BEFORE\n"
    "    @property\n    def total(self): ...\n    AFTER = 2\n",
    "a.go": "package a // BEFORE\n// total adds up.\n//\n//go:noinline\nfunc (c *Cart) total() {\n}\nvar AFTER = 1\n",
    "a.rs": "use BEFORE;\n/// Adds up.\n#[cfg(\n    unix\n)]\npub fn total() {}\nuse AFTER;\n",
    "a.ts": "f(); /* BEFORE */\n/**\n * Adds up.\n\nMore.\n */\nexport function total() {}\nAFTER()\n",
    "A.java": "class A { // BEFORE\n  /** Adds up. */\n  @Override\n  int total() { return 1; }\n} // AFTER\n",
    "a.c": "#include <BEFORE>\n/* Adds up. */\nstatic int\ntotal(void) { return 1; }\nint AFTER;\n",
    "a.rb": "require 'BEFORE'\n# Adds up.\ndef total\n  1\nend\nAFTER = 1\n",
    "a.ex": 'defmodule BEFORE do\n  @doc """\n  Adds up.\n\n  More.\n  """\n'
    "  @spec total() :: 1\n  def total(), do: 1\nend # AFTER\n",
}


@pytest.fixture
def find(repo, index):
    def find(files, name, path=""):
        for file, text in files.items():
            repo.write(file, text)
        index.refresh()
        found = find_definitions(index, FindDefinitions(name, path))
        places = [(item["path"], item["start_line"], item["end_line"]) for item in found["definitions"]]
        return places, found.get("notice", "")

    return find


def test_a_definition_comes_with_its_comments_and_decorators_and_no_more(find):
    for path, source in SOURCES.items():
        lines = list(enumerate(source.splitlines(), 1))
        before = max(number for number, line in lines if "BEFORE" in line)
        after = min(number for number, line in lines if "AFTER" in line)
        assert find(SOURCES, "total", path) == ([(path, before + 1, after - 1)], "")


def test_owners_choose_among_namesakes_and_a_miss_gets_the_nearest(find):
    files = {
        "shop/cart.py": "class Cart:\n    def total(self): ...\nclass Bill:\n    def total(self): ...\n",
        "tests/test_a.py": "def total(): ...\n",
        "other.py": "def unrelated(): ...\n",
    }
    in_cart = [("shop/cart.py", 2, 2), ("shop/cart.py", 4, 4)]
    assert find(files, "total")[0] == [*in_cart, ("tests/test_a.py", 1, 1)]
    for name in ("Cart.total", "Cart::total()", "Cart#total", "(*Cart).total", "shop.cart.Cart.total"):
        assert find(files, name) == (in_cart[:1], "")
    assert find(files, "project.unrelated") == find(files, "self.unrelated") == ([("other.py", 1, 1)], "")
    assert find(files, "total", "shop") == (in_cart, "")
    assert find(files, "Cart.total", "other.py") == (
        in_cart[:1],
        "`Cart.total` is not defined in other.py. It is defined elsewhere.",
    )
    assert "Did you mean `Cart.total` or `Bill.total`?" in find(files, "totl", "shop/cart.py")[1]
    assert "Did you mean `Cart.total` or `Bill.total` or `total`?" in find(files, "Order.total")[1]
    assert "Did you mean `Cart`?" in find(files, "cart")[1]
    assert "It defines `unrelated`." in find(files, "zzz", "other.py")[1]


def test_an_ignored_file_a_heading_and_a_constructor(find):
    files = {
        ".gitignore": "built.py\n",
        "built.py": "x = 1\ndef total(): ...\n",
        "a.md": "# Top\n## Late fees\ntext\n## Next\n",
        "Cart.java": "class Cart {\n  Cart() {}\n}\n",
    }
    assert find(files, "total", "built.py")[0] == [("built.py", 2, 2)]
    assert find(files, "late fees", "a.md")[0] == [("a.md", 2, 3)]
    assert find(files, "Cart")[0] == [("Cart.java", 1, 3)]
