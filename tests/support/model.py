"""A scripted model server on loopback: the one stand-in that the tests use."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Http:
    """A plain response, such as an error."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Events:
    """A stream given event by event. A string is sent as it is."""

    events: list


def call(name, /, **arguments):
    return {"name": name, "arguments": json.dumps(arguments)}


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def count_tokens(request):
    """A harsher count than real tokenizers make of code: one for every three bytes, JSON included."""
    return (
        len(json.dumps([request["messages"], request.get("tools")], ensure_ascii=False).encode()) * 10 // 32
    )


class ScriptedModel:
    """An entry of the script is an answer, one or more calls, `Http`, `Events`, or a function of the request."""

    def __init__(self):
        self.script, self.requests, self.headers, self.pages = [], [], [], {}
        self.default = Http(400, {"error": {"message": "the script has ended"}})
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                page = owner.pages.get(self.path.partition("?")[0])
                self.reply(
                    Http(404, "not found") if page is None else Http(200, page() if callable(page) else page)
                )

            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if self.path not in ("/v1/chat/completions", "/v1/responses", "/v1/embeddings"):
                    return self.do_GET()
                owner.requests.append(request)
                owner.headers.append(self.headers)
                with suppress(ConnectionError):  # A cancelled turn hangs up.
                    self.reply(owner.answer(request))
                return None

            def reply(self, answer):
                streams = isinstance(answer, Events)
                self.send_response(200 if streams else answer.status)
                self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
                for name, value in getattr(answer, "headers", {}).items():
                    self.send_header(name, value)
                self.end_headers()
                for event in answer.events if streams else ():
                    self.wfile.write(
                        (event if isinstance(event, str) else f"data: {json.dumps(event)}\n\n").encode()
                    )
                if not streams:
                    self.wfile.write(json.dumps(answer.body).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def says(self, *script):
        self.script += script

    def answer(self, request):
        entry = self.script.pop(0) if self.script else self.default
        entry = entry(request) if callable(entry) else entry
        if isinstance(entry, Http | Events):
            return entry
        if isinstance(entry, str):
            events = [delta(content=entry[at : at + 7]) for at in range(0, len(entry), 7)] + [delta("stop")]
        else:
            events = []
            for index, item in enumerate(entry if isinstance(entry, list) else [entry]):
                name, arguments = item["name"], item["arguments"]
                opening = {
                    "id": f"call_{len(self.requests)}_{index}",
                    "function": {"name": name, "arguments": ""},
                }
                parts = [
                    opening,
                    *({"function": {"arguments": half}} for half in (arguments[:5], arguments[5:])),
                ]
                events += [delta(tool_calls=[{"index": index, **part}]) for part in parts]
            events.append(delta("tool_calls"))
        usage = {"prompt_tokens": count_tokens(request), "completion_tokens": 5}
        return Events([*events, {"choices": [], "usage": usage}, "data: [DONE]\n\n"])

    def text(self, number=-1):
        """All that one request said."""
        return "\n".join(str(message["content"] or "") for message in self.requests[number]["messages"])

    def results(self, number=-1):
        return [
            message["content"] for message in self.requests[number]["messages"] if message["role"] == "tool"
        ]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def assert_calls_are_paired(request):
    waiting = []
    for message in request["messages"]:
        if message["role"] == "tool":
            assert message["tool_call_id"] == waiting.pop(0)
        else:
            assert not waiting
            waiting = [item["id"] for item in message.get("tool_calls", ())]
            for item in message.get("tool_calls", ()):
                json.loads(item["function"]["arguments"])
    assert not waiting
