import re
import sys

import pexpect

from tests.support.commands import SLEEPER, is_gone, sleeper
from tests.support.model import call
from tests.support.repo import functions, wait_until
from tests.support.screen import SHIFT_TAB, UP
from tests.support.secrets import TOKEN
from tests.support.terminal import finish, plain, spawn


def test_a_chat(repo, model):
    repo.write("src/billing.py", "rate = 1\n")
    model.says(
        call("edit_file", path="src/billing.py", old_text="1", new_text="2"), "Raised in src/billing.py:1."
    )
    model.says(call("execute_command", command=SLEEPER), "Still here.", "Fresh.")
    child = spawn(repo, "chat", "--yes")

    def enter(keys, expected):
        child.expect_exact("\x1b[?2004h")  # The input line turns on bracketed paste when it is ready.
        child.send(f"{keys}\r")
        child.expect(expected)

    child.expect_exact("\x1b[?2004h")
    child.send("\x1b[200~raise it\nby one\x1b[201~ in @bill")
    child.expect("src/billing.py")
    child.send("\t\r\r")
    child.expect("Tokens")
    assert model.requests[0]["messages"][-1]["content"].endswith("raise it\nby one in @src/billing.py")
    enter("/context", r"About [\d,]+ of 32,000 tokens")
    enter("/diff", r"1 - ")
    enter("/undo", "restored  src/billing.py")
    enter("wait", "Run")
    pid = sleeper(repo)
    child.sendintr()
    child.expect("The conversation is kept")
    assert is_gone(pid) and repo.read("src/billing.py") == "rate = 1\n"
    enter("/model other", "other, with a window")
    enter("go on", "Tokens")
    assert (
        model.requests[-1]["model"] == "other"
        and "raise it" in model.text()
        and "is out of date" in model.text()
    )
    enter("/clear", "A new conversation")
    enter("hello", "Tokens")
    assert "raise it" not in model.text()
    enter("/nonsense", "There is no /nonsense")
    enter("/help", "Ctrl-C stops a turn")
    enter("/exit", pexpect.EOF)
    assert "Sources  src/billing.py:1" in plain(finish(child))


def test_bare_mc_is_a_chat_at_a_terminal_and_help_elsewhere(repo):
    child = spawn(repo)
    child.expect("Enter skips")
    child.send("\r")
    child.expect("No model is named yet")
    child.expect_exact("\x1b[?2004h")
    child.sendeof()
    finish(child)
    assert "Usage: mc" in repo.mc().stdout


def test_one_quoted_request_opens_a_chat_and_loose_words_do_not(repo, model, open_chat):
    model.says("Fixed.")
    chat = open_chat("fix the retry delay", "--plan")
    chat.wait_for("Fixed.")
    assert model.text().endswith("fix the retry delay")
    for words in (["serach", "upload", "limit"], ["serach", "upload limit"], ["fix it", "now"], ["fix"]):
        finish(spawn(repo, *words), status=2)
    repo.mc("fix the retry delay", status=2)
    assert len(model.requests) == 1


def test_the_status_line_and_the_modes(repo, model, open_chat, needs_sandbox):
    model.says(
        call("execute_command", command="touch a ../b"), "Ran.", call("execute_command", command="touch c")
    )
    chat = open_chat(env={"MC_PRICES": "scripted=100/0"})
    assert chat.text.endswith("ask mode · scripted")
    chat.type(SHIFT_TAB)
    chat.wait_for("auto mode")
    chat.enter("go", "Ran.")
    assert (repo.root / "a").exists() and not (repo.root.parent / "b").exists()
    chat.wait_until_idle()
    assert re.search(r"auto mode · scripted · \d+% of 32k · \$0\.\d+$", chat.text)
    chat.type(SHIFT_TAB)
    chat.wait_for("plan mode")
    chat.type(SHIFT_TAB)
    chat.enter("again", "Run it?")
    assert "now run in a sandbox" in model.text(0) and "no sandbox" in model.text()
    assert model.requests[0]["tools"] == model.requests[-1]["tools"]


def test_a_shell_command_is_run_as_the_users_own_and_shared_masked(repo, model, open_chat):
    repo.write("token.txt", TOKEN)
    model.says("Seen.")
    chat = open_chat("chat", "--plan")
    chat.enter("!touch made; echo $((6 * 7)); cat token.txt; exit 3", "exit code 3")
    assert "\n  42\n" in chat.text and (repo.root / "made").exists() and not model.requests
    chat.enter("why?", "Seen.")
    assert "42" in model.text() and "Exit code 3" in model.text() and TOKEN not in model.text()


def test_a_long_paste_is_folded_and_the_editor_gets_all_of_it(model, open_chat):
    pasted = "".join(f"line {number}\n" for number in range(30))
    model.says("One.", "Two.")
    chat = open_chat(env={"VISUAL": "sed -i -e s/line/row/"})
    chat.type(f"see \x1b[200~{pasted.replace(chr(10), chr(13))}\x1b[201~")
    chat.enter("and this", "One.")
    assert "> see [Paste 1: 30 lines]and this" in chat.text and model.text().endswith(f"see {pasted}and this")
    chat.wait_until_idle()
    chat.type("\x1b[A\x07")
    chat.wait_for("row 29")
    chat.enter("", "Two.")
    assert model.text().endswith(f"see {pasted}and this".replace("line", "row"))


def test_up_recalls_a_request_of_an_earlier_run(repo, model, open_chat):
    model.says("Done.")
    repo.mc("ask", "an earlier request")
    chat = open_chat()
    wait_until(lambda: chat.type(UP) or "> an earlier request" in chat.text)


def test_an_editor_that_fails_leaves_the_line(open_chat):
    chat = open_chat(env={"VISUAL": "false"})
    chat.type("my words\x07")
    chat.wait_for("Check $EDITOR")
    chat.wait_for("> my words")


def test_at_completes_files_and_symbols_from_a_few_letters(repo, open_chat):
    repo.write("payments/retry_policy.py", "def compute_backoff(): ...\n")
    repo.mc("index", "--no-wait")
    chat = open_chat()
    chat.type("see @pyretpol")
    chat.wait_for("payments/retry_policy.py")
    chat.type("\t\r@cmpback")
    chat.wait_for("compute_backoff")
    chat.type("\t\r")
    chat.wait_for("> see @payments/retry_policy.py @compute_backoff")


def test_a_folded_result_opens(model, open_chat):
    model.says([call("execute_command", command="seq 701 740"), call("list_directory")], "Done.")
    chat = open_chat("chat", "--yes")
    chat.enter("go", "Tokens")
    assert "\n702\n" not in chat.text
    chat.enter("/open list", "2  Run seq 701 740")
    chat.enter("/open 2", "\n702\n")
    chat.type("\x0f")
    chat.wait_for("▾ List")
    chat.enter("/open 9", "Give a number from 1 to 2")


def test_compact_resume_and_init(repo, model, open_chat):
    repo.write("long.py", functions(10))
    model.says(call("read_file", path="long.py"), "It is long.", "The file has ten steps.", "Still here.")
    chat = open_chat("chat", "--yes")
    chat.enter("/compact", "nothing to compact")
    chat.enter("describe the long file", "Tokens")
    chat.enter("/compact keep the steps", "Compacted from")
    assert "The user adds: keep the steps" in model.text()
    chat.enter("/clear", "A new conversation")
    chat.enter("/resume", "Which one?")
    chat.enter("1", "Continuing after 1 turn: describe the long file")
    chat.enter("thanks", "Still here.")  # It retrieves nothing, so any code would be from before.
    assert "ten steps" in model.text() and "It is long." in model.text() and "step_9" not in model.text()
    model.says(call("write_file", path="AGENTS.md", content="# Rules\n"), "Drafted.")
    chat.enter("/init", "Drafted.")
    assert "Draft an AGENTS.md" in model.text() and repo.read("AGENTS.md") == "# Rules\n"
    chat.leave()


def test_a_skill_completes_and_runs_by_its_name(repo, model, open_chat):
    repo.write(
        ".agents/skills/ship-it/SKILL.md",
        "---\nname: ship-it\ndescription: Cut a release\n---\nTag it first.\n",
    )
    model.says("Shipped.")
    chat = open_chat()
    chat.type("/shi")
    chat.wait_for("Cut a release")
    chat.enter("\t today", "Shipped.")
    assert "Tag it first." in model.text() and model.text().endswith("/ship-it today")


def test_no_color(model, open_chat):
    model.says(
        [call("update_plan", steps=["[>] Look"]), call("write_file", path="a.py", content="x")],
        "Some `code`.",
    )
    chat = open_chat(env={"NO_COLOR": "1"})
    chat.enter("go", "Create it?")
    chat.enter("y", "Tokens")
    codes = {code for found in re.findall(r"\x1b\[([\d;]*)m", chat.leave()) for code in found.split(";")}
    assert not any(re.fullmatch(r"[349]\d|10\d", code) for code in codes)


def test_a_terminal_without_a_cursor_gets_plain_lines(repo, model):
    model.says(call("write_file", path="a.py", content="x"), "Done.")
    child = spawn(repo, env={"TERM": "dumb"})
    for question, line in (("\n> ", "go"), ("Create it", "y"), ("\n> ", "/exit")):
        child.expect(question)
        child.sendline(line)
    assert "\x1b[" not in finish(child) and repo.read("a.py") == "x"


def test_an_unasked_edit_shows_its_diff_and_a_command_its_totals(repo, model, open_chat):
    repo.write("a.py", "first = 1\nrate = 1\n")
    model.says(
        call("edit_file", path="a.py", old_text="rate = 1", new_text="rate = 2"),
        call("write_file", path="long.py", content="".join(f"row_{number} = 0\n" for number in range(1, 41))),
        call("execute_command", command="echo ...; echo == $((3 * 7)) passed ==; echo Time: 1 s"),
        "Done.",
    )
    chat = open_chat("chat", "--yes")
    chat.enter("go", "Tokens")
    assert "  1   first = 1\n  2 - rate = 1\n  2 + rate = 2\n" in chat.text
    assert "16 + row_16 = 0\n  … 24 more lines (Ctrl-O)" in chat.text and "row_40" not in chat.text
    assert "\n  21 passed  (+2 lines)" in chat.text
    chat.enter("/open 2", "40 + row_40 = 0")


def test_diff_still_shows_an_edit_after_a_turn_that_changed_only_a_database(repo, model, open_chat):
    repo.write(".gitignore", "*.db\n")
    repo.write("dev.db", "0")
    repo.write("a.py", "old_name = 1\n")
    model.says(call("execute_command", command="sed -i s/old_/new_/ a.py; echo 1 >> dev.db"), "Renamed.")
    model.says(*(call("execute_command", command=f"echo {row} >> dev.db") for row in "23"), "Migrated.")
    chat = open_chat("chat", "--yes")
    chat.enter("rename it", "Renamed.")
    chat.enter("migrate", "Migrated.")
    chat.wait_until_idle()
    chat.enter("/diff", "dev.db: modified")
    assert "1 + new_name = 1" in chat.text and chat.text.count("dev.db: modified") == 1


def test_context_has_a_line_for_each_file(repo, model, open_chat):
    repo.write("long.py", functions(40))
    model.says([call("read_file", path="long.py", start_line=n, end_line=n + 2) for n in (1, 101)], "Read.")
    chat = open_chat("chat", "--budget", "0")
    chat.enter("go", "Tokens")
    chat.enter("/context", "  long.py  1-3, 101-103 from a tool's result")


def test_effort_applies_from_the_next_request(model, open_chat):
    model.says("One.", "Two.")
    chat = open_chat()
    chat.enter("/effort lots", "The efforts are")
    chat.enter("/effort High", "high effort")
    chat.enter("go", "One.")
    chat.enter("/effort default", "Effort: default")
    chat.enter("again", "Two.")
    assert [request.get("reasoning_effort") for request in model.requests] == ["high", None]


def test_copy_asks_the_terminal_where_there_is_no_clipboard(model, open_chat):
    model.says("Use `ü`.")
    chat = open_chat(env={"DISPLAY": "", "WAYLAND_DISPLAY": ""})
    chat.enter("/copy", "no answer to copy")
    chat.enter("go", "Tokens")
    chat.enter("/copy", "the last answer")
    assert sys.platform == "darwin" or "\x1b]52;c;VXNlIGDDvGAu\a" in chat.raw


def test_jobs_are_in_the_status_line_and_can_be_stopped(repo, model, open_chat):
    model.says(call("execute_command", command=SLEEPER, timeout=1), "Started.")
    chat = open_chat("chat", "--yes")
    chat.enter("go", "Started.")
    chat.wait_for(" · job: ")
    chat.enter("/jobs stop 7", "stops one of them")
    chat.enter("/jobs stop 1")
    wait_until(lambda: " · job: " not in chat.text and is_gone(sleeper(repo)))
    chat.enter("/jobs", "No job is running")


def test_mcp_names_a_server_that_failed(home, open_chat):
    (home / "config").mkdir(parents=True, exist_ok=True)
    (home / "config/mcp.json").write_text('{"mcpServers": {"notes": {"command": "no-such-program"}}}')
    chat = open_chat()
    chat.enter("/mcp", "failed.")
    assert "\nnotes" in chat.text
    chat.enter("/mcp restart", "/mcp login NAME")
