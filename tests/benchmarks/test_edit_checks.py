from benchmarks.quality.edit_checks import HeldBack, commits_of, held_back_cases, required_count


def test_only_parameters_without_a_default_are_counted():
    assert required_count("self, a: dict[str, int], b=(1, 2), *rest):") == 2
    assert required_count("a int,") is None


def test_the_calls_to_name_come_from_the_diff(repo):
    repo.write("a.py", "def old(x):\n    pass\ndef fee(x):\n    pass\n")
    repo.write("b.py", "import a\na.old(1)\n# a.old(2)\na.fee(1)\n")
    repo.commit()
    repo.write("a.py", "def new(x):\n    pass\ndef fee(x, y):\n    pass\n")
    repo.write("b.py", "import a\na.new(1)\n# a.new(2)\na.fee(1, 2)\n")
    repo.commit()
    (commit,) = commits_of(repo.root, "*.py", 5)
    assert list(held_back_cases(commit)) == [
        HeldBack("rename or removal", "a.py", "old", {("b.py", 2)}),
        HeldBack("signature", "a.py", "fee", {("b.py", 4)}),
    ]
