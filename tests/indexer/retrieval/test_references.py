from indexer.api import FindImpact, FindReferences


def test_the_service_answers_for_references_and_impact(repo):
    repo.write("cart.py", "def total():\n    return 1\n")
    repo.write("test_cart.py", "from cart import total\n\ndef test_total():\n    assert total()\n")
    repo.git("add", ".")
    repo.git("commit", "-qm", "Start")
    found = repo.client.ask(FindReferences("total"))["references"]
    assert [(row["line"], row["kind"], row["certain"]) for row in found] == [
        (1, "import", True),
        (4, "call", True),
    ]
    repo.write("cart.py", "def total():\n    return 2\n")
    assert [test["symbol"] for test in repo.client.ask(FindImpact())["tests"]] == ["test_total"]
