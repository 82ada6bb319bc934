import json

from agent.conversation.storage import find_conversation


def test_history_lists_resumes_and_deletes(repo, model, home):
    model.default = "An answer."
    first = json.loads(repo.mc("ask", "first question", "--json").stdout.splitlines()[-1])["conversation"]
    repo.mc("ask", "second question")
    repo.mc("ask", "--resume", first[:5], "--model", "another", "third question")
    assert "first question" in model.text() and "second question" not in model.text()
    listed = repo.json("history")["conversations"]
    assert [(row["title"], row["turns"]) for row in listed] == [("first question", 2), ("second question", 1)]
    assert "> third question\n\nAn answer." in repo.mc("history", first).stdout
    file = find_conversation(repo.root, first)
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_text(json.dumps({"format": 99}))
    assert "newer mc" in repo.mc("ask", "--continue", "more", status=1).stderr
    repo.mc("history", "--delete", first)
    assert len(repo.json("history")["conversations"]) == 1
    assert "mc history" in repo.mc("ask", "--resume", first, "more", status=1).stderr
