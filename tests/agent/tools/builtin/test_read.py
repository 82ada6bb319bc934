from tests.support.repo import functions


def test_a_long_file_is_read_in_pages_that_miss_no_line(repo, agent):
    source, lines, start = functions(40), [], 1
    repo.write("long.py", source)
    while start:
        *rows, last = agent.use("read_file", path="long.py", start_line=start).text.split("\n")
        start = int(last.rpartition("=")[2][:-2]) if "start_line=" in last else 0
        lines += rows + [last] * (not start)
    assert [line.partition("\t")[2] for line in lines] == source.splitlines()


def test_a_symbol_is_read_whole_with_or_without_its_path(repo, agent):
    repo.write(
        "cart.py", "class Cart:\n    @property\n    def total(self):\n        return 1\n\n    size = 2\n"
    )
    expected = "cart.py:2-4 Cart.total\n2\t    @property\n3\t    def total(self):\n4\t        return 1"
    assert agent.use("read_file", symbol="Cart.total").text == expected
    assert agent.use("read_file", path="cart.py", symbol="total", start_line=1, end_line=0).text == expected
    missed = agent.use("read_file", path="cart.py", symbol="totl")
    assert missed.error and "Did you mean `Cart.total`?" in missed.text
    repo.write(".env", "total=1\n")
    assert "access is blocked" in agent.use("read_file", path=".env", symbol="total").text

    repo.write("bill.py", "def total(): ...\n")
    both = agent.use("read_file", symbol="total").text
    assert both == f"bill.py:1-1 total\n1\tdef total(): ...\n{expected}"
    for name in "abc":
        repo.write(f"{name}.py", "def total(): ...\n")
    listed = agent.use("read_file", symbol="total").text
    assert listed.startswith("[5 definitions not shown.") and "cart.py:2-4 Cart.total" in listed

    repo.write("long.py", functions(2, lines=400))
    *rows, last = agent.use("read_file", symbol="step_0").text.split("\n")
    assert last == f"[For the rest, call read_file with path=long.py, start_line={len(rows)}, end_line=401.]"
    rest = agent.use("read_file", path="long.py", symbol="step_0", start_line=400).text
    assert rest.startswith("long.py:400-401 step_0\n400\t")
