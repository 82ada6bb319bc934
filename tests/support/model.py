"""A scripted model server on loopback: the only fake that the tests use."""

import json
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from agent.prompts import SEARCH_TERMS
from tests.support.apis import EVENTS, ScriptedReply, steps_in
from tests.support.apis import delta as delta

_APIS = {"/chat/completions": "chat", "/responses": "responses", "/messages": "messages", "/embeddings": ""}


@dataclass
class Http:
    """A plain response, such as an error."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Events:
    """A stream given event by event. A string is sent as it is. A generator can make it slow, or endless."""

    events: Iterable
    headers: dict = field(default_factory=dict)


def call(name, /, **arguments):
    return {"name": name, "arguments": json.dumps(arguments)}


def count_tokens(request):
    """Overestimate the tokens of a request: about one for every three bytes, including its JSON."""
    sent = [request.get(name) for name in ("system", "instructions", "input", "messages") if name in request]
    text = json.dumps([*sent, request.get("tools")], ensure_ascii=False)
    text = re.sub(r'(base64,|"data": ")[\w+/=]+', "", text)  # An image is not counted by its bytes.
    return len(text.encode()) * 10 // 32


def is_request_for_terms(request):
    opening = [request.get("system"), request.get("instructions"), request.get("messages", [])[:1]]
    return SEARCH_TERMS.partition("\n")[0] in json.dumps(opening)


class ScriptedModel:
    """An entry of the script is an answer, one or more calls, `Said`, `Http`, `Events`, or a function of the request.

    The first three are sent in the form of whichever API was asked.

    A request for search terms is kept in `term_requests`, and answered from `terms`. Once that is empty it
    fails, so that the turn goes on with the user's own words, at no cost, and `script` stays in step.
    """

    def __init__(self, tls=None):
        self.script, self.requests, self.headers, self.pages = [], [], [], {}
        self.terms, self.term_requests = [], []
        self.apis = []  # The API of each request.
        self.visits = []  # Every path that was asked for, with its query.
        self.routes = {}  # By path, a function that answers a request of any other API.
        self.default = Http(400, {"error": {"message": "the script has ended"}})
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                owner.visits.append(self.path)
                page = owner.pages.get(urlsplit(self.path).path, Http(404, "not found"))
                page = page() if callable(page) else page
                with suppress(ConnectionError):
                    self.reply(page if isinstance(page, Http) else Http(200, page))

            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                path = urlsplit(self.path).path
                if path in owner.routes:
                    owner.visits.append(self.path)
                    owner.headers.append(self.headers)
                    with suppress(ConnectionError):
                        self.reply(owner.routes[path](request))
                    return None
                api = _APIS.get(path.removeprefix("/v1"))
                if api is None or path in owner.pages or not path.startswith("/v1"):
                    return self.do_GET()
                if is_request_for_terms(request):
                    with suppress(ConnectionError):
                        self.reply(owner.answer_with_terms(request, api))
                    return None
                owner.visits.append(self.path)
                owner.apis.append(api)
                owner.requests.append(request)
                owner.headers.append(self.headers)
                with suppress(ConnectionError):  # A cancelled turn hangs up.
                    self.reply(owner.answer(request))
                return None

            def reply(self, answer):
                streams = isinstance(answer, Events)
                self.send_response(200 if streams else answer.status)
                kind = {"Content-Type": "text/event-stream" if streams else "application/json"}
                for name, value in (kind | answer.headers).items():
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
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def says(self, *script):
        self.script += script

    def answer(self, request):
        entry = self.script.pop(0) if self.script else self.default
        entry = entry(request) if callable(entry) else entry
        return entry if isinstance(entry, Http | Events) else Events(self.events_for(entry))

    def answer_with_terms(self, request, api):
        self.term_requests.append(request)
        entry = (
            self.terms.pop(0) if self.terms else Http(503, {"error": {"message": "no terms are scripted"}})
        )
        entry = entry(request) if callable(entry) else entry
        if isinstance(entry, Http | Events):
            return entry
        return Events(EVENTS[api](ScriptedReply(entry, usage=(count_tokens(request), 0, 5))))

    def events_for(self, entry):
        """Encode an entry as events of the API of the last request."""
        if isinstance(entry, str):
            entry = ScriptedReply(entry)
        elif not isinstance(entry, ScriptedReply):
            entry = ScriptedReply(calls=entry if isinstance(entry, list) else [entry])
        calls = [
            {"id": f"call_{len(self.requests)}_{index}"} | item for index, item in enumerate(entry.calls)
        ]
        usage = entry.usage if entry.usage[0] else (count_tokens(self.requests[-1]), 0, 5)
        return EVENTS[self.apis[-1]](replace(entry, calls=calls, usage=usage))

    def steps(self, number=-1):
        return steps_in(self.apis[number], self.requests[number])

    def text(self, number=-1):
        """Return the text of all messages in a request."""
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
