"""`mc search`, `mc grep`, `mc symbol`, `mc refs` and `mc impact`."""

import pytest

from indexer.common.roots import record_root
from indexer.protocol import Scope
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


FEES = "class Cart:\n    def total(self):\n        fee = 1\n        return fee\n\n\n\nfee = 2\n"


def test_filters(repo):
    for path in ("web/app/[id]/a.tsx", "web/b.ts", "api/a.py", "a.py"):
        repo.write(path, f"refund = {len(path)}\n")
    repo.mc("index")
    for mode in ("hybrid", "vector"):
        for options, expected in (
            ({"path": "web"}, {"web/app/[id]/a.tsx", "web/b.ts"}),
            ({"path": "web/app/[id]"}, {"web/app/[id]/a.tsx"}),
            ({"path": "**/*.py"}, {"api/a.py", "a.py"}),
            ({"path": "./api/", "language": "PY"}, {"api/a.py"}),
            ({"language": "typescript"}, {"web/app/[id]/a.tsx", "web/b.ts"}),
            ({"path": "web/../**/*.{ts,tsx}"}, {"web/app/[id]/a.tsx", "web/b.ts"}),
            ({"path": "app"}, {"web/app/[id]/a.tsx"}),
            ({"path": "nowhere"}, set()),
        ):
            scope = Scope((options.get("path", ""),), language=options.get("language", ""))
            assert set(repo.found("refund", mode=mode, scope=scope)) == expected, options


def test_symbol_and_grep_are_complete_and_paged(repo, agent):
    repo.write("cart.py", "class Cart:\n    @property\n    def total(self): ...\n\ndef total(): ...\n")
    repo.write("uses.py", "def run():\n" + "    cart.total\n" * 120 + "    subtotal = total_2\n")
    repo.write(".gitignore", "build/\n")
    repo.write("build/out.py", "cart.total\n")
    page = repo.json("symbol", "Cart.total", "--limit", "5")
    assert [(item["symbol"], item["line"]) for item in page["definitions"]] == [("Cart.total", 3)]
    assert (page["total_uses"], len(page["uses"]), page["uses"][0]["symbol"]) == (120, 4, "run")
    assert "cart.py:5  total  def total(): ..." in repo.mc("symbol", "total").stdout
    assert "nothing was searched" in agent.use("grep", pattern="total", path="build").text
    pages = [agent.use("grep", pattern=r"cart\.tot", offset=offset).text for offset in (0, 50, 100)]
    assert (
        pages[0].startswith("120 lines in 1 file.") and "offset=50" in pages[0] and "offset" not in pages[2]
    )
    assert len({row for page in pages for row in page.split("\n") if row.startswith("uses.py")}) == 120


@pytest.mark.slow  # It waits for the service's real time limit.
def test_a_pattern_that_never_ends_is_stopped(repo, agent):
    repo.write("a.txt", "a" * 60 + "b\n")
    assert "Simplify it" in agent.use("grep", pattern="(a+)+$").text
    assert "a.txt:1" in agent.use("grep", pattern="b$").text


def test_with_no_embedding_model_keywords_work_and_say_why(repo, tmp_path):
    repo.write("a.py", "def refund(): ...\n")
    record_root(repo.root, "Xenova/all-MiniLM-L6-v2")
    no_model = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    assert "could not be downloaded" in repo.mc("index", env=no_model).stderr
    done = repo.mc("search", "refund", env=no_model)
    assert "a.py:1-1" in done.stdout and "keyword only" in done.stderr
    assert repo.json("doctor", env=no_model, status=1)["ok"] is False


@pytest.mark.parametrize("command", ["search", "grep", "symbol"])
def test_filters_and_forms_from_a_subfolder(repo, command):
    for path in ("a/x.py", "b/x.py", "pkg/docs/x.py", "pkg/docs/y.py", "pkg/[id]/x.py", "pkg/i/x.py"):
        repo.write(path, "import os\nrefund = 1\n")

    def printed(*options):
        return sorted(repo.mc(command, "refund", *options, cwd="pkg/docs").stdout.splitlines())

    assert printed("-l", "--path", ".") == ["x.py", "y.py"]
    assert printed("-l", "--path", "a", "--path", "b") == ["../../a/x.py", "../../b/x.py"]
    assert printed("-l", "--path", "..", "--exclude", "./y.py", "--exclude", "pkg/[id]/*") == [
        "../i/x.py",
        "x.py",
    ]
    assert printed("--vimgrep", "--path", "./x.py") == ["x.py:2:1:refund = 1"]
    assert "only one" in repo.mc(command, "refund", "-l", "--json", status=2).stderr


def test_grep_prints_symbols_context_and_what_it_skipped(repo):
    repo.write("cart.py", FEES)
    repo.write("big.txt", "needle\n" * 160_000)
    assert repo.mc("grep", "-iwF", "TOTAL").stdout == "cart.py:2  Cart.total  def total(self):\n"
    assert repo.mc("grep", "fee", "-C", "1").stdout.splitlines() == [
        "cart.py-2                  def total(self):",
        "cart.py:3  Cart.total          fee = 1",
        "cart.py:4  Cart.total          return fee",
        "cart.py-5",
        "--",
        "cart.py-7",
        "cart.py:8  fee  fee = 2",
    ]
    assert "2 more. Add --offset 1." in repo.mc("grep", "fee", "--limit", "1").stderr
    assert "Skipped 1 file: big.txt" in repo.mc("grep", "needle").stderr
    page = repo.json("grep", "needle")
    assert (page["matches"], page["skipped"][0]["path"]) == ([], "big.txt")


def test_a_miss_is_explained(repo):
    repo.write("a.py", "def parse_config(): ...\n")
    repo.mc("index")
    assert "Did you mean `parse_config`?" in repo.mc("symbol", "prase_config").stderr
    assert "Nothing matched well" in repo.mc("search", "zzqqxx").stderr


def test_a_preview_shows_the_line_that_matches(repo):
    repo.write("server.py", "def start():\n" + "    serve_later()\n" * 40 + "\n\ndef serve(): ...\n")
    shown = plain(finish(spawn(repo, "search", "serve")))
    assert "server.py:1-44  serve" in shown and "def serve()" in shown and "def start" not in shown


def test_each_skipped_file_has_a_kind(repo):
    repo.write("big.py", "needle\n" * 160_000)
    repo.write("uv.lock", "needle\n")
    (repo.root / "link.py").symlink_to("big.py")
    kinds = {file["path"]: file["kind"] for file in repo.json("grep", "needle")["skipped"]}
    assert kinds == {"big.py": "too_large", "link.py": "internal_link", "uv.lock": "other"}
    page = repo.json("symbol", "needle")
    assert ([file["path"] for file in page["skipped"]], page["total_skipped"]) == (["big.py"], 3)
