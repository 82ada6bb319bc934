import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.context.citations import check_citations
from agent.context.ledger import Ledger, Quote
from agent.conversation.storage import find_conversation, load_conversation
from tests.support.marathon import WINDOW, Marathon
from tests.support.model import Http, assert_calls_are_paired, call, count_tokens
from tests.support.repo import functions


def last_message(model):
    return model.requests[-1]["messages"][-1]["content"]


def test_changed_text_is_declared_void_and_given_again(repo, model, start_agent):
    repo.write("limits.py", "LIMIT = 1\n")
    repo.write("long.txt", "".join(f"row {number}\n" for number in range(1, 201)))
    repo.write("gone.txt", "soon deleted\n")

    def change_files(_):
        repo.write("limits.py", "LIMIT = 2\n")
        repo.write("long.txt", repo.read("long.txt").replace("row 100\n", "new a\nnew b\n"))
        (repo.root / "gone.txt").unlink()
        return call("list_directory", path=".")

    model.says([call("read_file", path="long.txt"), call("read_file", path="gone.txt")], change_files)
    model.says(call("list_directory", path="."), "See long.txt:201 and limits.py:1, not gone.txt:1.")
    done = start_agent().ask("what is LIMIT?")
    notice = model.requests[2]["messages"][-1]["content"]
    assert "limits.py changed on disk. The earlier text of line 1 is void" in notice and "LIMIT = 2" in notice
    assert "gone.txt was deleted" in notice
    assert "line 100 is void. What was in lines 101-200 is now in lines 102-201" in notice
    assert "new a\nnew b" in notice and "row 150" not in notice
    assert "void" not in last_message(model)
    assert [citation["verified"] for citation in done.citations] == [True, True, False]
    for earlier, later in pairwise(model.requests):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]


FILES = st.lists(st.sampled_from("abcdef"), min_size=1, max_size=90)


@settings(max_examples=300)
@given(
    FILES,
    st.lists(st.tuples(st.integers(0, 90), st.integers(0, 4), st.lists(st.just("x"), max_size=3))),
    st.data(),
)
def test_what_the_ledger_still_holds_is_true_and_the_rest_is_declared_void(old, edits, data):
    start = data.draw(st.integers(1, len(old)))
    quote, new, ledger = (
        Quote("a", start, old[start - 1 : data.draw(st.integers(start, len(old)))]),
        list(old),
        Ledger(),
    )
    for at, removed, added in edits:
        new[at : at + removed] = added
    ledger.record(quote, "block", lambda *_: old)
    changes = ledger.follow(lambda *_: new, {"block"})
    void = {number for change in changes for a, b in change.void for number in range(a, b + 1)}
    shifts = {number: by for change in changes for (a, b), by in change.moved for number in range(a, b + 1)}
    for number, line in enumerate(quote.lines, start):
        assert number in void or new[number + shifts.get(number, 0) - 1] == line
    assert not ledger.follow(lambda *_: new, {"block"})


def test_a_follow_up_uses_earlier_turns_and_skips_what_the_model_has(repo, model, start_agent):
    repo.write("fees.py", functions(1, "apply_late_fee"))
    repo.write("billing.py", functions(1, "close").replace("total_9 =", "apply_late_fee_0() #"))
    for number in range(8):
        repo.write(f"noise_{number}.py", functions(1, f"who_calls_{number}"))
    model.says("It is `apply_late_fee_0`.", call("read_file", path="fees.py"), "In billing.")
    agent = start_agent(budget=340)
    agent.ask("where is the late fee applied?")
    agent.ask("and what uses it?")
    assert "def apply_late_fee_0" in model.text(0)
    assert agent.of_type("context")[0].context["passages"][0]["path"] == "billing.py"
    assert "def apply_late_fee_0" in last_message(model)  # A tool call always gets its text.


@pytest.mark.parametrize("summary", ["Read thirty parts.", Http(400, {"error": "no"})])
def test_thirty_steps_in_a_small_window(repo, model, start_agent, summary):
    repo.write("long.py", functions(200))
    steps = iter(range(30))

    def step(request):
        if "tools" not in request:
            return summary
        number = next(steps, None)
        if number is None:
            return "Done."
        note = call("write_file", path=f"{number}.txt", content="n" * 500)
        return [call("read_file", path="long.py", start_line=number * 150 + 1), note]

    model.default = step
    assert start_agent(context_window=8000, max_steps=40).ask("THE TASK: review it").stop_reason == "complete"
    assert max(map(count_tokens, model.requests)) < 8000 - 1000
    for request in (request for request in model.requests if "tools" in request):
        assert request["messages"][1]["content"].endswith("THE TASK: review it")
        assert_calls_are_paired(request)
    assert "total_" in model.results()[-2]
    assert ("Read thirty parts." if isinstance(summary, str) else "write_file(") in model.text()
    assert len(load_conversation(find_conversation(repo.root)).transcript()) == 1 + 30 * 3 + 1


@pytest.mark.parametrize(
    "error", [{"type": "exceed_context_size_error", "n_ctx": 4000}, {"message": "prompt is too long"}]
)
def test_an_overflow_shrinks_the_request_and_keeps_the_best_code(repo, model, start_agent, error):
    repo.write("long.py", functions(200))
    model.default = lambda request: "Done." if count_tokens(request) < 4000 else Http(400, {"error": error})
    assert start_agent().ask("what does step_7 add?").stop_reason == "complete"
    assert len(model.requests) > 1
    assert "def step_7(" in model.text()


def test_a_low_estimate_is_corrected_by_the_servers_count(repo, model, start_agent, monkeypatch):
    repo.write("long.py", functions(200))
    monkeypatch.setattr("tests.support.model.count_tokens", lambda request: 2 * count_tokens(request))
    model.says(
        *(call("read_file", path="long.py", start_line=1 + 100 * number) for number in range(8)), "Done."
    )
    assert start_agent(context_window=12_000, budget=300).ask("review").stop_reason == "complete"
    assert max(2 * count_tokens(request) for request in model.requests) < 12_000


def test_citations(tmp_path):
    ledger = Ledger()
    for path in ("src/app/main.py", "my docs/[id].md", "Makefile"):
        ledger.record(Quote(path, 10, ["x"] * 11), "", lambda *_: ["x"] * 40)
    answer = (
        "See `src/app/main.py:12-14`, (main.py:L20), my docs/[id].md:10 and Makefile:11. Not src/app/main.py:19-25 "
        "or made/up.rs:3. Open http://localhost:5173/a.js:1 or example.com:443 at 12:30.\n```\nlog.py:7\n```"
    )
    assert [tuple(citation.values()) for citation in check_citations(answer, ledger, tmp_path)] == [
        ("src/app/main.py", 12, 14, True),
        ("src/app/main.py", 20, 20, True),
        ("my docs/[id].md", 10, 10, True),
        ("Makefile", 11, 11, True),
        ("src/app/main.py", 19, 25, False),
        ("made/up.rs", 3, 3, False),
    ]


def test_instructions_apply_where_they_govern(repo, model, start_agent, home, tmp_path):
    (home / "config").mkdir(parents=True)
    (home / "config/AGENTS.md").write_text("PERSONAL")
    repo.write("Agents.MD", "ROOT_RULE".encode("utf-16"))
    repo.write(".cursorrules", "CURSOR_RULE")
    repo.write(".cursor/rules/all.mdc", "---\r\nalwaysApply: true\r\n---\r\nALWAYS_RULE")
    repo.write(".cursor/rules/ts.mdc", "---\nglobs: *.py, **/*.{ts,tsx}\n---\nGLOB_RULE")
    repo.write("web/CLAUDE.md", "WEB_RULE")
    repo.write("api/AGENTS.md", "API_RULE")
    repo.write("web/src/a.ts", "let a")
    (tmp_path / "outside").write_text("OUTSIDE")
    (repo.root / "CLAUDE.md").symlink_to(tmp_path / "outside")
    model.says(call("read_file", path="web/src/a.ts"), call("read_file", path="web/src/a.ts"), "Done.")
    start_agent(budget=1).ask("go")
    rules = [
        "PERSONAL",
        "ROOT_RULE",
        "CURSOR_RULE",
        "ALWAYS_RULE",
        "GLOB_RULE",
        "WEB_RULE",
        "API_RULE",
        "OUTSIDE",
    ]
    assert [model.text(0).count(rule) for rule in rules] == [1, 1, 1, 1, 0, 0, 0, 0]
    assert [model.text(2).count(rule) for rule in rules] == [1, 1, 1, 1, 1, 1, 0, 0]


def test_notes_are_plain_files_that_later_conversations_get(repo, model, start_agent, home):
    model.says(
        [call("remember", note="Tests use\nmake check."), call("remember", note="Terse.", scope="user")],
        "Ok.",
    )
    model.says("Yes.")
    start_agent().ask("remember these")
    assert (home / "data/notes/user.md").read_text() == "- Terse.\n"
    (home / "data/notes/user.md").write_text("- Edited by the user.\n")
    start_agent().ask("anything")
    assert "- Tests use make check." in model.text() and "Edited by the user" in model.text()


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


def test_a_long_conversation_with_changing_files_and_a_kill_stays_true_and_fits(repo, model):
    paths = [f"part_{number}.py" for number in range(4)]
    for path in paths:
        repo.write(path, functions(6, "validate"))
    run = Marathon(repo, model, paths, steps=60).run()
    assert run.voids > 20 and not run.unmarked
    assert run.largest < WINDOW


def test_a_line_added_to_a_file_that_was_read_whole_is_reported(repo, model, start_agent):
    repo.write("a.py", "LIMIT = 1\n")
    append = lambda _: repo.write("a.py", "LIMIT = 1\nLIMIT = 99\n") and call("list_directory", path=".")  # noqa: E731
    model.says(append, "Done.")
    start_agent().ask("LIMIT?")
    assert "added after line 1" in last_message(model) and "LIMIT = 99" in last_message(model)
