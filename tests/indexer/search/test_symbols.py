import pytest

from indexer.graph.references import find_references
from indexer.protocol import FindDefinitions, FindReferences, FindSymbol, Scope
from indexer.search.symbols import find_definitions, find_symbol
from tests.support.repo import Repo


@pytest.fixture
def look_up(index):
    def run(name, **options):
        index.refresh()
        return find_symbol(index, FindSymbol(name, **options))

    return run


@pytest.mark.parametrize(
    ("path", "source", "name", "lines"),
    [
        ("a.ts", "class $Shape {}\nclass Shape {}\nShape$.next()\n`${Shape}`\n", "Shape", [2, 4]),
        ("a.ts", "class $Shape {}\nclass Shape {}\nnew $$Shape()\n", "$Shape", [1]),
        ("a.rb", "def save; end\ndef save!; end\nsave?\nsave!=1\n", "save", [1, 4]),
        ("a.clj", "(load 1)\n(load-file 1)\n(re-load 1)\n", "load", [1]),
        ("a.php", "<?php\n$shape = 1;\n", "shape", [2]),
        ("a.sh", "PORT=1\necho $PORT\n", "PORT", [1, 2]),
    ],
)
def test_a_name_ends_where_its_language_says(repo, look_up, path, source, name, lines):
    repo.write(path, source)
    page = look_up(name)
    assert sorted(match["line"] for match in page["definitions"] + page["uses"]) == lines


@pytest.mark.parametrize("typed", ["prase_config", "parseConfig", "PARSE_CONFIG", "settings.parse_confg"])
def test_a_mistyped_name_gets_the_nearest(repo, look_up, typed):
    repo.write("settings.py", "def parse_config(): ...\ndef unrelated(): ...\n")
    assert "Did you mean `parse_config`?" in look_up(typed)["notice"]
    assert "notice" not in look_up("parse_config")
    assert "Did you mean" not in look_up("zzqqxx")["notice"]


def test_filters_apply_to_definitions_and_uses(repo, look_up):
    for folder in "ab":
        repo.write(f"{folder}/cart.py", "def total(): ...\ntotal()\n")
    page = look_up("total", scope=Scope(excludes=("a",)))
    assert [match["path"] for match in page["definitions"] + page["uses"]] == ["b/cart.py"] * 2
    assert "that matches the filters" in look_up("total", scope=Scope(paths=("c",)))["notice"]


def test_a_name_that_is_only_in_a_skipped_file_says_what_was_skipped(repo, look_up):
    repo.write("big.py", "needle = 1\n" * 100_000)
    assert "Skipped 1 file: big.py" in look_up("needle")["notice"]


def test_scripts_and_tables_are_definitions(repo, look_up):
    repo.write("Cart.vue", "<script setup>\nfunction checkOut() {}\n</script>\n")
    repo.write("schema.sql", "CREATE TABLE shop.couriers (\n  id int\n);\n")
    assert look_up("checkOut")["definitions"][0]["line"] == 2
    assert look_up("shop.couriers")["definitions"][0]["end_line"] == 3


SHOP = "package shop\n\nfunc (c *Cart) Total() int { return 1 }\n\nfunc (b Bag) Total() int { return 2 }\n"


@pytest.mark.parametrize(
    "name",
    ["(*Cart).Total", "(Cart).Total()", "Cart.Total", "Cart::Total", "Cart#Total", "shop.(*Cart).Total"],
)
def test_an_owner_selects_the_same_definition_in_every_lookup(repo, index, look_up, name):
    repo.write("shop/totals.go", SHOP)
    pages = [
        look_up(name),
        find_definitions(index, FindDefinitions(name)),
        find_definitions(index, FindDefinitions(name, "shop/totals.go")),
        find_references(index, FindReferences(name)),
    ]
    for page in pages:
        assert [definition["symbol"] for definition in page["definitions"]] == ["Cart.Total"]


def test_an_owner_may_skip_a_module_or_be_a_variable(repo, look_up):
    repo.write(
        "shop/totals.py", "class Cart:\n    def total(self): ...\nclass Bag:\n    def total(self): ...\n"
    )
    assert [match["symbol"] for match in look_up("shop.Cart.total")["definitions"]] == ["Cart.total"]
    page = look_up("basket.total")
    assert page["total_definitions"] == 2 and "No `total` is defined in `basket`" in page["notice"]


def test_a_go_receiver_works_on_the_command_line_in_a_source_and_in_read_file(repo, tmp_path, agent):
    other = Repo(tmp_path / "other")
    for project in (repo, other):
        project.write("shop/totals.go", SHOP)
    repo.mc("sources", "add", other.root)
    for options in ([], ["--source", "other"]):
        page = repo.json("symbol", "(*Cart).Total", *options)
        assert [definition["symbol"] for definition in page["definitions"]] == ["Cart.Total"]
    text = agent.use("read_file", path="shop/totals.go", symbol="(*Cart).Total").text
    assert "(c *Cart) Total" in text and "Bag" not in text


@pytest.mark.parametrize(
    "name", ["Cart.prototype.buy", "Cart::<T>::buy", "<Cart as Foo>::buy", "Cart#buy(int)"]
)
def test_symbol_and_refs_find_the_same_owner_in_each_spelling(repo, index, look_up, name):
    repo.write("a.js", "class Cart {\n  buy() {} }\nclass Bag { buy() {} }\n")
    assert [match["line"] for match in look_up(name)["definitions"]] == [2]
    assert [match["line"] for match in find_references(index, FindReferences(name))["definitions"]] == [2]
