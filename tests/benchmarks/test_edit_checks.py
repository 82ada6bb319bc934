from benchmarks.quality.edit_checks import (
    PartialCommit,
    count_required_parameters,
    partial_commits,
    read_commits,
)


def test_only_parameters_without_a_default_are_counted():
    assert count_required_parameters("self, a: dict[str, int], b=(1, 2), *rest):") == 2
    assert count_required_parameters("a int,") is None


def test_the_calls_to_name_come_from_the_diff(repo):
    repo.write("a.py", "def old(x):\n    pass\ndef fee(x):\n    pass\n")
    repo.write("b.py", "import a\na.old(1)\n# a.old(2)\na.fee(1)\n")
    repo.commit()
    repo.write("a.py", "def new(x):\n    pass\ndef fee(x, y):\n    pass\n")
    repo.write("b.py", "import a\na.new(1)\n# a.new(2)\na.fee(1, 2)\n")
    repo.commit()
    (commit,) = read_commits(repo.root, "*.py", 5)
    assert list(partial_commits(commit)) == [
        PartialCommit("rename or removal", "a.py", "old", {("b.py", 2)}),
        PartialCommit("signature", "a.py", "fee", {("b.py", 4)}),
    ]
