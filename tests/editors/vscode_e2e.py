"""The VS Code extension, end to end. `make test-vscode` runs this file, and `make test` does not collect it."""

import json
import re
import shutil
import subprocess
import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.apis import ScriptedReply
from tests.support.completion import Infill
from tests.support.model import Events, call, delta
from tests.support.vscode import CHROMIUM_FLAGS, PACKAGE, PROGRAM, code_server, running_vscode

pytestmark = pytest.mark.real_processes

FEES = '''"""Fees for overdue invoices."""

DAILY_RATE = 0.02


def late_fee(total, days):
    fee = total * DAILY_RATE * days
    return round(fee, 2)
'''
INVOICES = (
    "from fees import late_fee\n\n\ndef amount_due(total, days):\n    return total + late_fee(total, days)\n"
)
ANSWER = """The fee has **no upper limit**. `late_fee` charges 2% a day (fees.py:7), and invoices.py:4-5 adds it on.

To cap it at a quarter of the total:

```python
return round(min(fee, total / 4), 2)
```"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)


@pytest.fixture(scope="module")
def extensions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extensions")
    subprocess.run(
        **code_server(tmp_path_factory.mktemp("data"), folder, "--install-extension", PACKAGE), check=True
    )
    return folder


@pytest.fixture
def start_vscode(browser, extensions, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("MC_CONTEXT_WINDOW", "64000")
    monkeypatch.setenv("MC_PRICES", "scripted=3/15")
    repo.write("fees.py", FEES)
    repo.write("invoices.py", INVOICES)

    def start(program=PROGRAM, flags=("--disable-workspace-trust",)):
        settings = {"mc.path": str(program)}
        return stack.enter_context(
            running_vscode(browser, tmp_path / "data", extensions, repo.root, settings, flags)
        )

    with ExitStack() as stack:
        yield start


def edit(old, new):
    return call("edit_file", path="fees.py", old_text=old, new_text=new)


def test_a_selection_edits_a_reload_undo_and_a_completion(start_vscode, repo, model):
    vscode = start_vscode()
    vscode.open_panel()
    expect(vscode.log).to_contain_text("Ask about this repository")
    vscode.screenshot("01-welcome")

    vscode.open_file("fees.py")
    vscode.press("Control+End", *["Shift+ArrowUp"] * 3, "Control+Alt+m")
    expect(vscode.button("Remove fees.py:6-8")).to_be_visible()
    expect(vscode.input).to_be_focused()
    vscode.page.keyboard.type("Can this fee grow without limit?")
    vscode.screenshot("02-selection")
    model.says(ScriptedReply(calls=[call("read_file", path="invoices.py")], thinking="Who calls it?"), ANSWER)
    vscode.send("Can this fee grow without limit?")
    vscode.expect_answer("To cap it")
    assert "fees.py:6-8" in model.text(0) and "return round(fee, 2)" in model.text(0)
    vscode.log.get_by_text("Context:").click()
    vscode.screenshot("03-answer")

    vscode.button("invoices.py:4-5").click()
    vscode.button("Remove invoices.py:4-5").click()
    expect(vscode.button("Remove invoices.py")).to_be_visible()
    plan = call("update_plan", steps=["[>] Cap the fee", "[ ] Lower the rate"])
    model.says(
        [plan, edit("round(fee, 2)", "round(min(fee, total / 4), 2)")], edit("0.02", "0.01"), "It is capped."
    )
    vscode.send("Cap it, and lower the rate")
    expect(vscode.diff).to_contain_text("min(fee")
    expect(vscode.panel.locator("footer")).to_contain_text("Checklist: 0 of 2")
    assert "invoices.py open in the editor" in model.text() and repo.read("fees.py") == FEES
    vscode.screenshot("04-edit")
    vscode.page.get_by_role("button", name="Accept Edit").click()
    expect(vscode.diff).to_contain_text("0.01")
    vscode.button("Reject").click()
    vscode.expect_answer("It is capped.")
    expect(vscode.diff).to_be_hidden()
    assert "min(fee" in repo.read("fees.py") and "0.02" in repo.read("fees.py")
    expect(vscode.button("Remove invoices.py")).to_be_visible()
    vscode.screenshot("05-accepted-and-rejected")

    vscode.panel.get_by_label("Mode").select_option("plan")
    vscode.input.fill("An unsent draft")
    usage = vscode.panel.locator(".usage").inner_text()
    assert re.fullmatch(r"\$0\.0\d\d · \d+%", usage)
    vscode.page.locator(".activitybar").get_by_role("tab", name="Explorer").click()
    expect(vscode.page.locator("iframe.webview")).to_be_hidden()
    vscode.open_panel()
    expect(vscode.log).to_contain_text("It is capped.")
    with vscode.page.expect_navigation():
        vscode.run("Developer: Reload Window")
    expect(vscode.log).to_contain_text(
        re.compile("Can this fee.*Context:.*To cap it.*Edit fees.py.*It is capped", re.S)
    )
    expect(vscode.input).to_have_value("An unsent draft")
    expect(vscode.panel.get_by_label("Mode")).to_have_value("plan")
    expect(vscode.panel.locator(".usage")).to_have_text(usage)
    vscode.screenshot("06-reloaded")

    vscode.button("Undo").click()
    vscode.expect_answer("Undid: Cap it")
    expect(vscode.button("Undo")).to_be_hidden()
    assert repo.read("fees.py") == FEES
    vscode.screenshot("07-undone")

    vscode.open_file("invoices.py")
    vscode.press("Control+End")
    vscode.page.keyboard.type("SURCHARGE = ")
    Infill(model).reply = "late_fee(100, 3)"
    repo.mc("config", "completion_model", "coder")
    vscode.run("Trigger Inline Suggestion")
    expect(vscode.page.locator(".editor-instance .view-lines")).to_contain_text("late_fee(100, 3)")
    vscode.screenshot("08-completion")
    vscode.press("Tab")
    model.says(call("read_file", path="invoices.py"), "It is unsaved.")
    vscode.send("what else does amount_due need?")
    vscode.expect_answer("It is unsaved.")
    assert "SURCHARGE = late_fee(100, 3)" in model.results()[-1] and repo.read("invoices.py") == INVOICES
    expect(vscode.notifications).to_have_count(0)


def test_commands_questions_steering_hostile_text_and_a_dead_mc(start_vscode, repo, model):
    vscode = start_vscode()
    vscode.open_panel()
    question = call("ask_user", question="Which currency?", options=["Euros", "Dollars"])
    open_question = call("ask_user", question="And for Japan?")
    model.says(call("execute_command", command="touch made"), question, open_question, "Noted.")
    vscode.send("Set it up")
    expect(vscode.log).to_contain_text("Run this command?")
    vscode.screenshot("09-command")
    vscode.input.press("Control+Enter")
    expect(vscode.button("Euros")).to_be_visible()
    vscode.screenshot("10-question")
    vscode.button("Euros").press("Enter")
    expect(vscode.log.locator(".question")).to_contain_text("And for Japan?")
    vscode.send("Yen")
    vscode.expect_answer("Noted.")
    assert (repo.root / "made").exists()
    assert model.results()[1:] == ["The user answered: Euros", "The user answered: Yen"]

    steered, stopped = threading.Event(), threading.Event()

    def stream(words, until):
        yield delta(content=words)
        until.wait(120)
        yield delta("stop", content="")

    model.says(Events(stream("Half an answer\n\n", steered)), Events(stream("Une réponse\n\n", stopped)))
    vscode.send("Explain it")
    expect(vscode.log).to_contain_text("Half an answer")
    vscode.send("In French")
    expect(vscode.log.locator(".queued")).to_have_text("In French")
    vscode.screenshot("11-steering")
    steered.set()
    expect(vscode.log).to_contain_text("Une réponse")
    vscode.send("Never delivered")
    expect(vscode.log.locator(".queued")).to_have_text("Never delivered")
    vscode.input.press("Escape")
    vscode.expect_answer("Stopped.")
    expect(vscode.input).to_have_value("Never delivered")
    stopped.set()

    image = f"{model.url}/pixel.png"
    model.says(
        f'<img src="{image}" onerror="document.body.remove()"> <script>document.body.remove()</script>\n\n'
        f"![An image]({image}) [A command](command:workbench.action.terminal.new) <command:mc.new> "
        f"[A script](javascript:alert(1)) [A file](vscode://file/a) [A page]({model.url}/page)\n\n"
        f"| Kind | Text |\n|---|---|\n| HTML | <b>bold</b> |\n\n```html\n<img src={image}>\n```\n\n1. The\n2. end"
    )
    vscode.send("<i>Show</i> it")
    vscode.expect_answer("<b>bold</b>")
    expect(vscode.log).to_contain_text("<i>Show</i> it")
    expect(vscode.log.locator("img, script, b")).to_have_count(0)
    expect(vscode.log.locator("ol")).to_have_attribute("start", "1")
    expect(vscode.log.locator("a")).to_have_text(["A page"])
    vscode.screenshot("12-inert")

    model.says(call("rename_symbol", name="late_fee", new_name="penalty"))
    vscode.send("Call it a penalty")
    expect(vscode.diff.filter(has_text="penalty")).to_have_count(2)
    vscode.screenshot("12-rename")
    acp_and_lsp = vscode.servers()
    assert len(acp_and_lsp) == 2
    for server in acp_and_lsp:
        server.kill()
    expect(vscode.log.get_by_role("alert")).to_contain_text("mc has stopped")
    expect(vscode.diff).to_have_count(0)
    expect(vscode.log.locator(".codicon-error")).to_have_count(0)
    vscode.screenshot("13-stopped")
    vscode.button("Restart").click()
    model.says("Back again.")
    vscode.send("Still there?")
    vscode.expect_answer("Back again.")
    expect(vscode.notifications).to_have_count(0)

    vscode.page.get_by_role("button", name="New Conversation").click()
    expect(vscode.log).to_contain_text("Ask about this repository")
    vscode.input.fill("/")
    expect(vscode.panel.locator("footer")).to_contain_text("/compact")
    vscode.screenshot("14-commands")
    vscode.page.get_by_role("button", name="Resume a Conversation").click()
    vscode.pick("Set it up")
    expect(vscode.log).to_contain_text(re.compile("Noted.*Back again", re.S))
    assert not any("pixel" in path for path in model.visits) and repo.read("fees.py") == FEES


def test_the_first_run_waits_for_trust_then_for_mc_a_model_and_a_key(
    start_vscode, repo, model, tmp_path, monkeypatch
):
    monkeypatch.delenv("MC_MODEL")
    monkeypatch.setenv("MC_BASE_URLS", f"deepseek={model.url}")
    planted = repo.write("planted", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    planted.chmod(0o755)
    repo.write(".vscode/settings.json", json.dumps({"mc.path": str(planted)}))
    program = tmp_path / "mini-cursor"
    program.symlink_to(PROGRAM)
    vscode = start_vscode(program, flags=())
    refuse = vscode.page.get_by_role("button", name="No, I don't trust")
    vscode.page.add_locator_handler(refuse, lambda: refuse.click())  # In case it asks all the same.
    expect(vscode.page.locator(".statusbar")).to_contain_text("Restricted Mode")
    vscode.run("Workspaces: Manage Workspace Trust")
    trust = vscode.page.get_by_role("button", name="Trust", exact=True)
    expect(trust).to_be_visible()
    expect(vscode.page.locator(".activitybar").get_by_role("tab", name="mc")).to_have_count(0)
    assert not vscode.servers()

    program.unlink()
    trust.click()
    vscode.page.get_by_role("button", name="Close Modal Editor").click()
    vscode.open_panel()
    expect(vscode.log).to_contain_text("pipx install")
    vscode.screenshot("15-no-mc")
    program.symlink_to(PROGRAM)
    vscode.button("Look Again").click()
    expect(vscode.button("Choose a Model")).to_be_visible()
    vscode.screenshot("16-no-model")

    model.pages["/v1/models"] = {"data": [{"id": "deepseek-chat"}]}
    vscode.button("Choose a Model").click()
    vscode.pick("deepseek")
    vscode.page.get_by_placeholder("Paste the key").fill("sk-only-for-this-test")
    vscode.press("Enter")
    expect(vscode.page.locator(".quick-input-title")).to_have_text("Choose a Model")
    vscode.pick("deepseek-chat")
    expect(vscode.button("deepseek:deepseek-chat")).to_be_visible()
    with vscode.page.expect_navigation():
        vscode.run("Developer: Reload Window")
    model.says("Connected.")
    vscode.send("Hello")
    vscode.expect_answer("Connected.")
    vscode.screenshot("17-connected")
    assert model.headers[-1]["Authorization"] == "Bearer sk-only-for-this-test"
    files = (file for file in tmp_path.rglob("*") if file.is_file())
    assert not [file for file in files if b"sk-only-for-this-test" in file.read_bytes()]
    assert not (tmp_path / "ran").exists()
