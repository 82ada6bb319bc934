"""A whole task with real npm, driven through the installed mc."""

import json
import os
import re
import socket

import pexpect
import pytest

from tests.support.model import call
from tests.support.repo import free_port
from tests.support.terminal import finish, plain, spawn

pytestmark = [pytest.mark.optin, pytest.mark.timeout(1200)]

TODO_LIST = """\
import { useState } from 'react'

export function TodoList() {
  const [todos, setTodos] = useState<string[]>([])
  const remaining: string = todos.length
  return (
    <section>
      <button onClick={() => setTodos([...todos, 'Water the plants'])}>Add ({remaining})</button>
      <ul>{todos.map((todo, index) => <li key={index}>{todo}</li>)}</ul>
    </section>
  )
}
"""
APP = "import { TodoList } from './TodoList'\n\nexport default function App() {\n  return <TodoList />\n}\n"


def script_the_task(model, port):
    """The model asks to leave the sandbox only for the registry, and to start and call the server."""

    def run(command, **more):
        return call("execute_command", command=command, working_directory="app", **more)

    def last_result(request):
        return request["messages"][-1]["content"]

    def mend(request):
        path, line = re.search(r"(src/\w+\.tsx)\((\d+),\d+\): error TS2322", last_result(request)).groups()
        wrong = TODO_LIST.split("\n")[int(line) - 1]
        return call(
            "edit_file", path=f"app/{path}", old_text=wrong, new_text=wrong.replace("string", "number")
        )

    def fetch(request):
        url = "http://127.0.0.1:" + re.search(r"Job 1 is listening on port (\d+)", last_result(request))[1]
        return run(f"curl -sS {url}/ {url}/src/TodoList.tsx", unsandboxed=True)

    model.says(
        call(
            "execute_command",
            command="npm create --yes vite@9 app -- --template react-ts --no-interactive",
            unsandboxed=True,
        ),
        [
            call("write_file", path="app/src/TodoList.tsx", content=TODO_LIST),
            call("read_file", path="app/src/App.tsx"),
        ],
        call("write_file", path="app/src/App.tsx", content=APP),
        run("cd app && npm install", unsandboxed=True),
        run("npm run build"),
        mend,
        run("npm run build"),
        run(f"npm run dev -- --host 127.0.0.1 --port {port}", unsandboxed=True),
        fetch,
        call("search_code", query="todo list component"),
        call("manage_job", action="stop", job_id=1),
        "The list is in app/src/TodoList.tsx:3.",
    )


def with_yes(folder, request):
    return folder.mc("ask", "Make a todo app", "--yes", "--json").stdout


def with_auto(folder, request):
    npm_settings = {"npm_config_userconfig": os.path.expanduser("~/.npmrc")}  # It may name the registry.
    request.getfixturevalue("needs_sandbox")
    log = folder.root.parent / "events"
    child = spawn(
        folder, "ask", "Make a todo app", "--auto", "--json", env=npm_settings, shell=f'"$@" > {log}'
    )
    asked = []
    while child.expect(["Run it", pexpect.EOF], timeout=600) == 0:
        asked.append(re.findall(r"^\$ (.+)", plain(child.before), re.M)[-1].split()[:3])
        child.sendline("y")
    finish(child)
    assert [" ".join(words[:2]) for words in asked] == ["npm create", "npm install", "npm run", "curl -sS"]
    assert asked[2] == ["npm", "run", "dev"]
    return log.read_text()


@pytest.mark.parametrize("drive", [with_yes, with_auto])
def test_scaffold_build_mend_serve_search_and_undo(folder, model, from_wheel, request, drive):
    folder.program = [from_wheel / "mc"]
    port = free_port()
    script_the_task(model, port)
    events = [json.loads(line) for line in drive(folder, request).splitlines()]
    results = [event for event in events if event["type"] == "tool_result"]
    assert [number for number, result in enumerate(results) if result["error"]] == [5]
    assert '<div id="root">' in results[9]["text"] and "Water the plants" in results[9]["text"]
    assert (
        results[10]["text"].startswith("app/src/TodoList.tsx:1-")
        and "remaining: number" in results[10]["text"]
    )
    assert events[-1]["citations"][0]["verified"]
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", port)) != 0

    assert {"app/src/TodoList.tsx", "app/package.json"} <= set(folder.json("undo")["removed"])
    assert sorted(path.name for path in (folder.root / "app").iterdir()) == [
        "dist",
        "node_modules",
    ]  # Ignored.
