"""A real MCP server with no SDK, which starts at once. Its argument is JSON that says how it behaves."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

options = json.loads(sys.argv[1])
tools = options.get("tools", [{"name": "echo"}])
PAGE = 30
MODERN = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def reply(request, **outcome):
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


def run(name, arguments):
    if "result" in arguments:
        return arguments["result"]
    if "variable" in arguments:
        return text(os.environ.get(arguments["variable"], "unset"))
    if "cwd" in arguments:
        return text(os.getcwd())
    if "roots" in arguments:
        print(json.dumps({"jsonrpc": "2.0", "id": "roots", "method": "roots/list"}), flush=True)
        return text(json.loads(sys.stdin.readline())["result"]["roots"][0]["uri"])
    if "exit" in arguments:
        sys.exit(arguments["exit"])
    if "hang" in arguments:
        return None
    return text(f"{name} {json.dumps(arguments)} {' '.join(sys.argv[2:])}".strip())


def answer(method, parameters):
    if method == "server/discover" and options.get("modern"):
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    if method == "initialize":
        return {
            "protocolVersion": "2024-11-05",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "plain", "version": "1"},
            "instructions": options.get("instructions"),
        }
    if method == "tools/list":
        start = int(parameters.get("cursor", 0))
        page = [{"inputSchema": {"type": "object"}} | tool for tool in tools[start : start + PAGE]]
        return {"tools": page} | ({"nextCursor": str(start + PAGE)} if start + PAGE < len(tools) else {})
    if method == "tools/call":
        return run(parameters["name"], parameters.get("arguments", {}))
    sys.exit(f"Error: unknown method {method}")  # As some older servers do.


pids = [os.getpid()]
if options.get("stubborn"):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if options.get("child"):
    pids.append(subprocess.Popen(["sleep", "600"], process_group=0).pid)
if "pids" in options:
    Path(options["pids"]).write_text(json.dumps(pids))
print("A banner, which is not JSON", flush=True)
print("\x1b[31mnoise on stderr\n" * 10_000, file=sys.stderr, flush=True)
if "dies" in options:
    sys.exit(options["dies"])
while "after" in options and not Path(options["after"]).exists():
    time.sleep(0.02)
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "initialize" and options.get("modern"):
        reply(request, error={"code": -32601, "message": "Method not found"})
    elif "id" in request and (result := answer(request["method"], request.get("params") or {})):
        reply(request, result=result | MODERN if options.get("modern") else result)
if options.get("stubborn"):
    time.sleep(600)
