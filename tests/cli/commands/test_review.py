import time

import pytest

from tests.support.apis import ScriptedReply
from tests.support.model import Events, Http, delta
from tests.support.repo import functions, wait_until
from tests.support.reviews import NONE, change_shop, finding, findings
from tests.support.screen import EmulatedChat
from tests.support.terminal import finish, plain, spawn

REPLY = findings(
    finding("shop/cart.py", 90, "low", "Invented"),
    finding("shop/api.py", 5, "high", "quote passes no rate", detail="It raises TypeError."),
)
SMALL = {"MC_CONTEXT_WINDOW": "4000"}
PRICED = {"MC_PRICES": "scripted=2/5"}


def three_parts(repo):
    for name in "abc":
        repo.write(f"{name}.py", functions(1, name, lines=45))


def test_findings_go_to_standard_output_ranked_and_with_paths_from_here(repo, model):
    change_shop(repo)
    repo.write("shop/uv.lock", "pinned")
    model.says(ScriptedReply(REPLY, usage=(1000, 0, 200)))
    done = repo.mc("review", env=PRICED, cwd="shop")
    assert done.stdout == (
        "1. high  api.py:5\n   quote passes no rate\n   It raises TypeError.\n\n"
        "2. low  cart.py:90  unverified\n   Invented\n\n"
        "What is unverified was not shown to the model, or has changed since.\n"
        "Not sent  uv.lock (it is a lock file)\n"
        "2 findings (1 high, 1 low).\n"
    )
    assert "1,000 in, 200 out, $0.0030" in done.stderr
    assert "shop/uv.lock" in model.text() and "pinned" not in model.text()


def test_json_and_options_for_the_work_since_a_base(repo, model):
    change_shop(repo)
    repo.git("switch", "-qc", "work")
    repo.commit()
    model.says(REPLY)
    review = repo.json("review", "main", "-m", "other", "--effort", "high")
    assert (model.requests[0]["model"], model.requests[0]["reasoning_effort"]) == ("other", "high")
    assert review.pop("findings")[0] == {
        "severity": "high",
        "title": "quote passes no rate",
        "detail": "It raises TypeError.",
        "path": "shop/api.py",
        "start_line": 5,
        "end_line": 5,
        "cell": None,
        "verified": True,
        "citations": [],
    }
    assert review.pop("usage")["output_tokens"] == 5
    assert review == {
        "complete": True,
        "base": "main",
        "stop_reason": "complete",
        "reviewed": ["shop/cart.py"],
        "unreviewed": [],
        "skipped": [],
        "unread_replies": [],
    }


def test_a_review_is_not_the_conversation_that_continue_resumes(repo, model):
    change_shop(repo)
    model.says("Hello.", REPLY, "Again.")
    repo.mc("ask", "the first request")
    repo.mc("review")
    repo.mc("ask", "--continue", "go on")
    assert "the first request" in model.text() and "passes no rate" not in model.text()


def test_a_reply_that_stays_unreadable_is_shown_and_fails(repo, model):
    change_shop(repo)
    model.says("quote is broken.", "As I said.")
    said = repo.mc("review", status=1).stdout
    assert "quote is broken." in said and "Not reviewed  shop/cart.py" in said and "No findings" not in said


def test_a_failed_part_is_named_and_the_others_continue(repo, model):
    three_parts(repo)
    model.says(NONE, Http(403, {"error": {"message": "not today"}}), findings(finding("c.py", 1)))
    said = repo.mc("review", env=SMALL, status=1).stdout
    assert "Not reviewed  b.py\n" in said and "not today" in said and "1. high  c.py:1" in said


def test_max_cost_holds_across_parts(repo, model):
    three_parts(repo)
    model.default = ScriptedReply(NONE, usage=(1500, 0, 20_000))
    done = repo.mc("review", "--max-cost", "0.2", env=SMALL | PRICED, status=1)
    assert "Not reviewed  c.py\n  Stopped at $0.21" in done.stdout and "--continue" not in done.stderr
    assert "is unknown" in repo.mc("review", "--max-cost", "1", status=2).stderr
    assert len(model.requests) == 2


def test_no_change_needs_no_model_and_a_change_does(repo):
    assert "Nothing to review" in repo.mc("review").stdout
    repo.write("uv.lock", "x")
    assert "Nothing to review" in repo.mc("review").stdout
    repo.write("a.py", "x = 1\n")
    assert "mc config model" in repo.mc("review", status=1).stdout
    review = repo.json("review", status=1)
    assert (review["complete"], review["stop_reason"]) == (False, "no_model")


@pytest.mark.parametrize("base", ["nowhere", "--output=x", "HEAD"])
def test_a_bad_base_is_refused(repo, model, base):
    repo.write("a.py", "x = 1\n")
    assert "is not a commit here" in repo.mc("review", "--", base, status=2).stderr
    assert not model.requests and not (repo.root / "x").exists()


def test_a_folder_without_git_is_refused(folder, model):
    assert "not in a git repository" in folder.mc("review", status=2).stderr


def test_a_models_words_stay_text_and_fit_the_terminal(repo, model):
    change_shop(repo)
    detail = "[red]x[/red] \x1b]0;title\x07 \ud800 " + "long " * 40
    model.says(findings(finding("\x1b[2J.py", 1, title="[bold]y", detail=detail)))
    screen = finish(spawn(repo, "review"))
    assert "\x1b]0;" not in screen and "\x1b[2J" not in screen
    shown = plain(screen).partition("1. high")[2]
    assert "[red]x[/red]" in shown and "[bold]y" in shown and "\n   long long" in shown


def test_ctrl_c_gives_the_findings_so_far(repo, model):
    three_parts(repo)

    def endless():
        while True:
            yield delta(content=" ")
            time.sleep(0.05)

    model.says(findings(finding("a.py", 1)), Events(endless()))
    child = spawn(repo, "review", env=SMALL)
    child.expect_exact("Review 2/3")
    wait_until(lambda: len(model.requests) == 2)
    child.sendintr()
    screen = plain(finish(child, status=130))
    assert "1. high  a.py:1" in screen and "Not reviewed  b.py, c.py" in screen


def test_the_chat_charges_a_review_and_keeps_its_findings(repo, model):
    change_shop(repo)
    model.says(
        ScriptedReply(REPLY, usage=(2000, 0, 20_000)), ScriptedReply("Fixed.", usage=(2000, 0, 20_000))
    )
    child = spawn(repo, "chat", env=PRICED)
    for line, expected in [
        ("/review nowhere", "is not a commit here"),
        ("/review", "$0.10 ($0.10 in total)"),
        ("fix the first one", "$0.10 ($0.21 in total)"),
    ]:
        child.expect_exact("\x1b[?2004h")
        child.send(f"{line}\r")
        child.expect_exact(expected)
    child.expect_exact("\x1b[?2004h")
    child.sendeof()
    finish(child)
    assert "1. **high** `shop/api.py:5`: quote passes no rate" in model.text()
    assert "edit_file" in str(model.requests[1]["tools"]) and "edit_file" not in str(
        model.requests[0]["tools"]
    )
    assert "delegate" not in str(model.requests[0]["tools"])
    assert len(repo.json("history")["conversations"]) == 1


@pytest.mark.parametrize(("severity", "status"), [("high", 0), ("Medium", 1), ("low", 1)])
def test_fail_on_fails_for_a_finding_of_that_severity_or_worse(repo, model, severity, status):
    change_shop(repo)
    model.says(findings(finding("shop/api.py", 5, "medium")))
    done = repo.mc("review", "--fail-on", severity, "--focus", "rounding {errors}", status=status)
    assert "1 finding" in done.stdout and "above all for this: rounding {errors}" in model.text()
    assert "What the user asked for" not in model.text()


def test_a_review_in_a_chat_is_told_the_request_and_the_accepted_plan(repo, model):
    change_shop(repo)
    model.says("1. Give tax a rate", "Done.", NONE)
    chat = EmulatedChat(repo, "chat", "--plan", "make the tax rate a parameter")
    chat.wait_for("Carry out this plan?")
    chat.enter("y", "Done.")
    chat.enter("/review --focus callers", "No findings")
    assert "- make the tax rate a parameter\n\n[mc] The plan:\n1. Give tax a rate" in model.text()
    assert "above all for this: callers" in model.text()
    chat.leave()
