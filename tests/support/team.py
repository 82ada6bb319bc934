"""Scripts for a lead and its subagents, whose requests reach the scripted server in any order."""

import re
import threading
from collections import defaultdict

from tests.support.model import Http, assert_calls_are_paired, call
from tests.support.repo import wait_until


def delegate(**paths):
    """The call that starts these subagents, each with its paths."""
    tasks = [{"name": name, "task": f"Do the part of {name}.", "paths": own} for name, own in paths.items()]
    return call("delegate", tasks=tasks)


def message(to, text, wait=False):
    return call("send_message", to=to, text=text, wait=wait)


def write(path, content="x = 1\n"):
    return call("write_file", path=path, content=content)


def run(command):
    return call("execute_command", command=command)


class ScriptedTeam:
    """Answers each agent's requests from its own script, by name."""

    def __init__(self, model, **scripts):
        self.requests = defaultdict(list)
        self.scripts = scripts
        self._changed = threading.Condition()
        model.default = self._answer

    def after(self, name, steps, reply):
        """A reply that is held back until `name` has made `steps` requests."""

        def held(request):
            with self._changed:
                assert self._changed.wait_for(lambda: len(self.requests[name]) >= steps, 120)
            return reply

        return held

    def text(self, name, number=-1):
        return "\n".join(str(item["content"] or "") for item in self.requests[name][number]["messages"])

    def results(self, name):
        return [item["content"] for item in self.requests[name][-1]["messages"] if item["role"] == "tool"]

    def tools(self, name, number=-1):
        return [tool["function"]["name"] for tool in self.requests[name][number]["tools"]]

    def _answer(self, request):
        assert_calls_are_paired(request)
        subagent = re.search(r"You are (\S+), a helper", request["messages"][0]["content"])
        name = subagent[1] if subagent else "lead"
        with self._changed:
            self.requests[name].append(request)
            self._changed.notify_all()
        if not self.scripts[name]:
            return Http(400, {"error": {"message": f"the script of {name} has ended"}})
        entry = self.scripts[name].pop(0)
        return entry(request) if callable(entry) else entry


def once(condition, reply):
    """A reply that is held back until a condition is true."""
    return lambda request: wait_until(condition) and reply
