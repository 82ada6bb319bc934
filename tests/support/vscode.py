"""A real code-server on loopback with the packaged extension, and a user who drives it in headless Chromium."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from playwright.sync_api import expect

from tests.support.repo import free_port, wait_until

PACKAGE = Path(__file__).parents[2] / "editors/vscode/mini-cursor.vsix"
PROGRAM = Path(sys.executable).with_name("mini-cursor")
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_TIMEOUT_MS = 60_000
_SETTINGS = {
    "telemetry.telemetryLevel": "off",
    "extensions.autoCheckUpdates": False,
    "workbench.enableExperiments": False,
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "security.workspace.trust.startupPrompt": "never",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "files.autoSave": "off",
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": {"other": "off"},
    "window.autoDetectColorScheme": True,
}


def code_server(data, extensions, *arguments):
    """Return its command and environment. It needs the Node that is installed beside it, and gets no marketplace."""
    program = shutil.which("code-server")
    assert program, "code-server is not on the PATH"
    folders = ["--user-data-dir", data, "--extensions-dir", extensions, "--config", data / "config.yaml"]
    path = os.pathsep.join([os.path.dirname(program), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "EXTENSIONS_GALLERY": "{}", "XDG_DATA_HOME": str(data)}
    return {"args": [program, *folders, *arguments], "env": env}


@contextmanager
def running_vscode(browser, data, extensions, root, settings, flags):
    for scope, values in (("User", _SETTINGS), ("Machine", settings)):
        (data / scope).mkdir(parents=True)
        (data / scope / "settings.json").write_text(json.dumps(values))
    port = free_port()
    flags = [*flags, "--auth=none", "--disable-telemetry", "--disable-update-check", "--disable-proxy"]
    command = code_server(data, extensions, f"--bind-addr=127.0.0.1:{port}", *flags)
    with subprocess.Popen(**command, start_new_session=True) as server:
        try:
            wait_until(lambda: _is_listening(port))
            with browser.new_context(viewport={"width": 1100, "height": 700}, color_scheme="dark") as context:
                context.set_default_timeout(_TIMEOUT_MS)
                expect.set_options(timeout=_TIMEOUT_MS)
                page = context.new_page()
                page.on("pageerror", print)
                page.on("console", lambda message: message.type == "error" and print(message.text))
                page.goto(f"http://127.0.0.1:{port}/?folder={root}")
                user = VsCode(page, server.pid)
                try:
                    yield user
                finally:
                    page.screenshot(path=data / "last.png")  # To see why a test has failed.
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class VsCode:
    def __init__(self, page, pid):
        self.page = page
        self.panel = page.frame_locator("iframe.webview").frame_locator("#active-frame")
        self.log = self.panel.locator("main")
        self.input = self.panel.get_by_label("Message to mc")
        self.diff = page.locator(".monaco-diff-editor")
        self.notifications = page.locator(".notification-toast")
        self._pid = pid

    def button(self, name):
        return self.panel.get_by_role("button", name=name, exact=True)

    def open_panel(self):
        self.page.locator(".activitybar").get_by_role("tab", name="mc").click()
        expect(self.input).to_be_visible()
        self._resize_sidebar(400)

    def open_file(self, name):
        self.page.keyboard.press("Control+p")
        self.pick(name)
        expect(self.page.locator(".editor-instance .monaco-editor.focused")).to_be_visible()

    def pick(self, label):
        """Choose a row of the open quick pick."""
        self.page.locator(".quick-input-box input").fill(label)
        self.page.locator(".quick-input-list .monaco-list-row", has_text=label.lstrip(">")).first.click()

    def run(self, command):
        self.page.locator(".command-center-center").click()
        self.pick(f">{command}")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def send(self, text):
        self.input.fill(text)
        expect(self.button("Send (Enter)")).to_be_enabled()
        self.input.press("Enter")

    def expect_answer(self, text):
        expect(self.log).to_contain_text(text)
        expect(self.button("Stop (Esc)")).to_be_hidden()

    def servers(self):
        """Return the `mc acp` and `mc lsp` processes of this code-server."""
        found = []
        for child in psutil.Process(self._pid).children(recursive=True):
            with suppress(psutil.Error):
                if child.cmdline()[-1:] in (["acp"], ["lsp"]):
                    found.append(child)
        return found

    def screenshot(self, name):
        """If SCREENSHOTS names a folder, save the window there: light, dark and with a narrow sidebar."""
        if not (folder := os.environ.get("SCREENSHOTS")):
            return
        for look, scheme, width in (("light", "light", 400), ("narrow", "dark", 210), ("dark", "dark", 400)):
            self.page.emulate_media(color_scheme=scheme)
            self._resize_sidebar(width)
            expect(self.panel.locator(f"body.vscode-{scheme}")).to_be_visible()
            self.page.screenshot(path=f"{folder}/{name}-{look}.png", animations="disabled")

    def _resize_sidebar(self, width):
        box = self.page.locator(".part.sidebar").bounding_box()
        if box["width"] != width:
            self.page.mouse.move(box["x"] + box["width"], 50)
            self.page.mouse.down()
            self.page.mouse.move(box["x"] + width, 50)
            self.page.mouse.up()
            self.page.mouse.move(800, 600)
