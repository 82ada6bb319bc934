def test_references_are_marked_paged_and_chosen_by_path(repo, agent):
    repo.write("a.py", "def total():\n    return 1\n")
    repo.write("b.py", "def total():\n    return 2\n")
    repo.write("c.py", "import a\n\ndef bill(x):\n    a.total()\n    x.total()\n\nbill(1)\n")
    assert agent.use("find_references", name="total", path="a.py", depth=2).text.splitlines() == [
        "3 references of total (a.py:1).",
        "c.py:4 [in bill]: a.total()",
        "c.py:5 [in bill] [possible]: x.total()",
        "c.py:7 [depth 2]: bill(1)",
    ]
    assert "a.py:1" in agent.use("find_references", name="total").text.partition("\n")[0]
    assert "a.py:1 [in total]: def total():" in agent.use("find_references", name="bill", callees=True).text
    assert "Did you mean `total`?" in agent.use("find_references", name="totla").text
    repo.write("c.py", "import a\n" + "a.total()\n" * 60)
    assert agent.use("find_references", name="a.total").text.endswith("[10 more. Call again with offset=50.]")
    assert agent.use("find_references", name="a.total", offset=50).text.count("a.total()") == 10
