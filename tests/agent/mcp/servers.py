"""Entries for real MCP servers, and the files that hold them."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from indexer.common.folders import config_file
from tests.support.repo import wait_until

KEY = "q8Zr2Lm9Xw4Tb7Kp1Vn6"


def plain(*args, **options):
    script = Path(__file__).with_name("plain_server.py")
    return {"command": sys.executable, "args": [str(script), json.dumps(options), *args]}


def as_json(**servers):
    return json.dumps({"mcpServers": servers})


def write_config(name, text):
    file = config_file().with_name(name)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def configure(**servers):
    write_config("mcp.json", as_json(**servers))


def tool_names(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def notices(agent):
    return [event.message for event in agent.of_type("notice") if "MCP" in event.message]


@contextmanager
def web_server(port, transport="http"):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    script = Path(__file__).with_name("web_server.py")
    with subprocess.Popen([sys.executable, script, transport, str(port), KEY]) as process:
        try:
            wait_until(is_listening)
            yield f"http://127.0.0.1:{port}/{'sse' if transport == 'sse' else 'mcp'}"
        finally:
            process.kill()
