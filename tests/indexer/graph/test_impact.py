import pytest

from indexer.common.errors import UsageError
from indexer.storage.fact_cache import FactCache
from tests.support.projects import Project, lines_of
from tests.support.repo import open_index

SHOP = """
    == cart.py
    class Cart:
        def total(self):
            return tax()

    def tax():
        return 1
    == order.py
    from cart import Cart

    class Order:
        def total(self): ...

    def checkout():
        return Cart().total() + Order().total()
    == tests/conftest.py
    from order import checkout
    == tests/test_flow.py
    import order

    def test_checkout():
        def inner():
            order.checkout()

    def test_other(): ...
    """


@pytest.fixture
def shop(project):
    project.git("init", "-q", "-b", "main")
    project.write_files(SHOP)
    project.commit()
    return project


def edit(project, path, old, new):
    project.write(path, project.read(path).replace(old, new))


def changed(impact):
    return [(row["path"], row["symbol"], row["change"]) for row in impact["symbols"]]


def to_run(impact):
    return [(row["path"], row["symbol"]) for row in impact["tests"]]


def test_a_change_reaches_its_callers_and_their_tests(shop):
    edit(shop, "cart.py", "return 1", "return 2")
    impact = shop.impact()
    assert changed(impact) == [("cart.py", "tax", "modified")]
    assert lines_of(impact["callers"]) == [("cart.py", 3, "call", True)]
    assert to_run(impact) == [("tests/test_flow.py", "test_checkout")]
    shop.git("add", ".")
    assert shop.impact() == impact


def test_moved_lines_and_line_endings_change_no_symbol(shop):
    shop.write("order.py", shop.read("order.py").replace("\n", "\r\n").encode("utf-16"))
    shop.write("cart.py", "import os\n" + shop.read("cart.py"))
    assert changed(shop.impact()) == [("cart.py", "", "modified")]


def test_a_renamed_method_lists_the_calls_that_are_left_behind(shop):
    edit(shop, "cart.py", "def total", "def sum")
    edit(shop, "order.py", "class Order", "Order().total()\nCart().total(1)\nclass Order")
    impact = shop.impact()
    assert changed(impact)[:2] == [("cart.py", "Cart.sum", "added"), ("cart.py", "Cart.total", "removed")]
    assert lines_of(impact["callers"]) == [("order.py", 4, "call", False), ("order.py", 9, "call", True)]
    assert to_run(impact) == [("tests/test_flow.py", "test_checkout")]


@pytest.mark.parametrize("command", ["rm -q cart.py", "mv cart.py basket.py"])
def test_a_file_that_is_gone_lists_its_importers(shop, command):
    shop.git(*command.split())
    impact = shop.impact()
    assert ("cart.py", "Cart", "removed") in changed(impact)
    assert {("order.py", 1, "import", True), ("order.py", 7, "call", True)} <= set(
        lines_of(impact["callers"])
    )


def test_untracked_files_count_unless_they_are_ignored_secret_or_binary(shop):
    shop.write("tests/test_né w.py", "def test_new(): ...\n")
    shop.write(".gitignore", "built.py\n")
    shop.write("built.py", "def built(): ...\n")
    shop.write(".env", "KEY=1\n")
    shop.write("logo.png", b"\x89PNG\0\0\0\xff")
    impact = shop.impact()
    assert changed(impact) == [(".gitignore", "", "added"), ("tests/test_né w.py", "test_new", "added")]
    assert to_run(impact) == [("tests/test_né w.py", "test_new")]


def test_a_base_counts_from_where_the_branch_left_it(shop):
    shop.git("branch", "work")
    edit(shop, "order.py", "+", "-")
    shop.commit()
    shop.git("switch", "-q", "work")
    edit(shop, "cart.py", "return 1", "return 2")
    shop.commit()
    assert changed(shop.impact()) == []
    assert changed(shop.impact("main")) == [("cart.py", "tax", "modified")]


@pytest.mark.parametrize(
    "base",
    ["nope", "--output=made", "HEAD..HEAD", "HEAD:cart.py", "^HEAD", "\0", "x" * 200_000],
    ids=range(7),
)
def test_a_base_that_is_not_a_commit(shop, base):
    with pytest.raises(UsageError, match="not a commit"):
        shop.impact(base)
    assert shop.git("status", "--short") == ""


def test_a_file_that_crashes_the_parser_does_not_lose_its_symbols(shop, monkeypatch):
    extract = FactCache.extract
    monkeypatch.setattr(
        FactCache, "extract", lambda self, source: b"" if "crash" in source.text else extract(self, source)
    )
    edit(shop, "cart.py", "return 1", "return crash")
    impact = shop.impact()
    assert changed(impact) == [("cart.py", "", "modified")]
    assert "could not be parsed: cart.py" in impact["notice"]


def test_a_git_filter_does_not_run_even_if_its_name_has_an_equals_sign(shop, tmp_path):
    ran = tmp_path / "filter-ran"
    shop.write(".gitattributes", "*.py filter=a=b\n")
    shop.git("config", "filter.a=b.clean", f"touch {ran}; cat")
    edit(shop, "cart.py", "return 1", "return 2")
    assert ("cart.py", "tax", "modified") in changed(shop.impact())
    assert not ran.exists()


def test_no_git_and_no_commits(project):
    project.write("a.py", "def total(): ...\n")
    with pytest.raises(UsageError, match="not in a git repository"):
        project.impact()
    project.git("init", "-q")
    project.git("add", ".")
    assert changed(project.impact()) == [("a.py", "total", "added")]


def test_a_root_below_the_top_of_git(repo, tmp_path_factory):
    inner = Project(repo.root / "inner")
    for path in ("outer.py", "inner/a.py", "inner/gone.py"):
        repo.write(path, "def same(): ...\ndef total(): ...\n")
    repo.commit()
    for path in ("outer.py", "inner/a.py"):
        repo.write(path, "def same(): ...\ndef total(): 1\n")
    repo.git("rm", "-q", "inner/gone.py")
    with open_index(inner.root, tmp_path_factory.mktemp("index")) as inner.index:
        impact = inner.impact()
    assert changed(impact) == [
        ("a.py", "total", "modified"),
        ("gone.py", "same", "removed"),
        ("gone.py", "total", "removed"),
    ]


def test_tests_are_recognized_by_each_languages_conventions(shop):
    shop.write_files("""
        == a.go
        package a
        func Fee() int { return 1 }
        == b_test.go
        package a
        func helper() { Fee() }
        func TestFee(t *testing.T) { helper() }
        == fee.js
        export function fee() { return 1 }
        == __tests__/prices.js
        import { fee } from '../fee'
        it('adds', () => fee())
        == fee.test.js
        it('runs the program', () => {})
        == src/lib.rs
        fn fee() -> u8 { return 1 }
        mod tests { use super::*;
            fn adds() { fee(); }
        }
        """)
    shop.commit()
    for path in ("a.go", "fee.js", "src/lib.rs"):
        edit(shop, path, "return 1", "return 2")
    assert sorted(to_run(shop.impact())) == [
        ("__tests__/prices.js", ""),
        ("b_test.go", "TestFee"),
        ("fee.test.js", ""),
        ("src/lib.rs", "tests.adds"),
    ]


MATH = """
    == geometry.py
    import math
    import os

    def root(x):
        return math.sqrt(x)

    def home():
        return os.getcwd()
    == tests/test_a.py
    from geometry import root
    def test_root(): root(4)
    == tests/test_b.py
    from geometry import home
    def test_home(): home()
    """


@pytest.mark.parametrize(
    ("new", "tests"),
    [
        ("import cmath as math", ["test_root"]),
        ("", ["test_root"]),
        ("import math\nmath.sqrt = abs", ["test_home", "test_root"]),
        ("import math.integer", ["test_root"]),
        ("# coding: latin-1\nimport math", ["test_home", "test_root"]),
        ("import math\nimport sys", []),
        ("# Shapes.\nimport math", []),
    ],
)
def test_a_change_outside_any_definition_reaches_the_tests_of_what_it_can_alter(shop, new, tests):
    shop.write_files(MATH)
    shop.commit()
    edit(shop, "geometry.py", "import math", new)
    assert sorted(name for _, name in to_run(shop.impact())) == tests


@pytest.mark.parametrize(("comment", "tests"), [("//go:embed", ["TestText"]), ("// From", [])])
def test_a_directive_is_code_and_not_a_comment(shop, comment, tests):
    shop.write("a.go", f"package m\n{comment} a.txt\nvar s string\nfunc Text() string {{ return s }}\n")
    shop.write("q_test.go", "package m\nfunc TestText() { Text() }\n")
    shop.commit()
    edit(shop, "a.go", "a.txt", "b.txt")
    assert [name for _, name in to_run(shop.impact())] == tests


def test_an_import_from_another_file_reaches_its_users_in_javascript(shop):
    shop.write_files("""
        == price.js
        import { rate } from './old'
        export function price() { return rate() }
        == checks.test.js
        import { price } from './price'
        it('works', () => price())
        """)
    shop.commit()
    edit(shop, "price.js", "./old", "./new")
    assert to_run(shop.impact()) == [("checks.test.js", "")]


@pytest.mark.parametrize("new", ["from .b import fee", ""])
def test_a_changed_reexport_reaches_the_tests_that_use_it(shop, new):
    for name in "ab":
        shop.write(f"fees/{name}.py", "def fee(): ...\n")
    shop.write("fees/__init__.py", "from .a import fee\n")
    shop.write("tests/test_x.py", "import fees\ndef test_fee(): fees.fee()\n")
    shop.commit()
    shop.write("fees/__init__.py", new + "\n")
    assert to_run(shop.impact()) == [("tests/test_x.py", "test_fee")]


def test_a_test_is_found_however_many_calls_away_it_is(shop):
    shop.write("chain.py", "def f0(): 1\n" + "".join(f"def f{n + 1}(): f{n}()\n" for n in range(9)))
    shop.write("tests/test_x.py", "from chain import f9\ndef test_far(): f9()\n")
    shop.commit()
    edit(shop, "chain.py", "f0(): 1", "f0(): 2")
    assert to_run(shop.impact()) == [("tests/test_x.py", "test_far")]


def test_a_changed_file_that_cannot_be_compared_is_named(shop):
    shop.write(".mcignore", "private.py\n")
    for path, text in {"big.py": "x = 1\n" * 200_000, "private.py": "def hidden(): ...\n"}.items():
        shop.write(path, text)
    shop.commit()
    shop.git("rm", "-q", "big.py", "private.py")
    impact = shop.impact()
    assert changed(impact) == []
    assert "big.py" in impact["notice"] and "private.py" in impact["notice"]


def test_a_caller_in_a_file_over_the_size_limit_is_not_passed_over_in_silence(shop):
    shop.write("big.py", "from cart import tax\ntax()\n" + "# padding\n" * 110_000)
    shop.write("big.js", "// padding\n" * 110_000)
    shop.write("jquery.min.js", "x")
    shop.commit()
    edit(shop, "cart.py", "return 1", "return 2")
    for notice in (shop.refs("tax")["notice"], shop.impact()["notice"]):
        assert "Skipped 1 file: big.py" in notice
    assert "Skipped 2 files" in shop.refs("defined_in_big")["notice"]


def test_changed_code_in_a_language_without_references_is_named(shop):
    shop.write("fee.pl", "sub fee {\n  return 1;\n}\n")
    shop.write("notes.md", "# Notes\n")
    assert shop.impact()["notice"] == "Callers and tests are not traced in the language of 1 file: fee.pl."
