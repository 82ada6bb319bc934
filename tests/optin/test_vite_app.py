"""A whole task with real npm, driven through the installed mc."""

import json
import re
import socket

import pytest

from tests.support.model import call
from tests.support.repo import free_port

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


def test_scaffold_build_mend_serve_search_and_undo(folder, model, from_wheel):
    folder.program, port = [from_wheel / "mc"], free_port()

    def run(command):
        return call("execute_command", command=command, working_directory="app")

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
        return run(f"curl -sS {url}/ {url}/src/TodoList.tsx")

    model.says(
        call(
            "execute_command", command="npm create --yes vite@9 app -- --template react-ts --no-interactive"
        ),
        [
            call("write_file", path="app/src/TodoList.tsx", content=TODO_LIST),
            call("read_file", path="app/src/App.tsx"),
        ],
        call("write_file", path="app/src/App.tsx", content=APP),
        run("cd app && npm install"),
        run("npm run build"),
        mend,
        run("npm run build"),
        run(f"npm run dev -- --host 127.0.0.1 --port {port}"),
        fetch,
        call("search_code", query="todo list component"),
        call("manage_job", action="stop", job_id=1),
        "The list is in app/src/TodoList.tsx:3.",
    )
    events = [
        json.loads(line)
        for line in folder.mc("ask", "Make a todo app", "--yes", "--json").stdout.splitlines()
    ]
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
