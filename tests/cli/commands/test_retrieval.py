"""`mc search`, `mc symbol` and `mc context`."""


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
            assert set(repo.found("refund", mode=mode, **options)) == expected, options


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


def test_a_pattern_that_never_ends_is_stopped(repo, agent):
    repo.write("a.txt", "a" * 60 + "b\n")
    assert "Simplify it" in agent.use("grep", pattern="(a+)+$").text
    assert "a.txt:1" in agent.use("grep", pattern="b$").text


def test_with_no_embedding_model_keywords_work_and_say_why(repo, tmp_path):
    repo.write("a.py", "def refund(): ...\n")
    no_model = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    assert "could not be downloaded" in repo.mc("index", env=no_model).stderr
    done = repo.mc("search", "refund", env=no_model)
    assert "a.py:1-1" in done.stdout and "keyword only" in done.stderr
    assert repo.json("doctor", env=no_model, status=1)["ok"] is False
