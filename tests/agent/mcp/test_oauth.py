"""Signs in to an MCP server on loopback that is its own authorization server."""

import base64
import hashlib
import json
import secrets
import threading
import webbrowser
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

import httpx2
import keyring
import pytest
from keyring.backends import fail

from indexer.common.errors import McError
from tests.agent.mcp.servers import configure, notices, plain, tool_names
from tests.cli.commands.file_keyring import FileKeyring
from tests.support.model import call


class Tickets(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.access = self.refresh = self.challenge = None
        self.is_open = self.user_refuses = False
        self.grants = []

    def answer(self, path, given, authorization):
        if path.startswith("/.well-known/oauth-protected-resource"):
            return 200, {"resource": f"{self.url}/mcp", "authorization_servers": [self.url]}, {}
        if path == "/.well-known/oauth-authorization-server":
            names = ("authorization", "token", "registration", "revocation")
            metadata = {f"{name}_endpoint": f"{self.url}/{name}" for name in names}
            supported = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            return 200, metadata | supported | {"issuer": self.url}, {}
        if path == "/registration":
            return 201, given | {"client_id": "mc", "token_endpoint_auth_method": "none"}, {}
        if path == "/authorization":
            self.challenge = given["code_challenge"]
            query = {"error": "access_denied"} if self.user_refuses else {"code": "granted"}
            return (
                302,
                {},
                {"Location": f"{given['redirect_uri']}?{urlencode(query | {'state': given['state']})}"},
            )
        if path == "/token":
            return self.issue_tokens(given)
        if path == "/revocation":
            self.access = self.refresh = None
            return 200, {}, {}
        if not self.is_open and authorization != f"Bearer {self.access}":
            return 401, {}, {"WWW-Authenticate": "Bearer"}
        return self.answer_mcp(given) if "id" in given else (202 if given else 405, {}, {})

    def issue_tokens(self, given):
        proof = base64.urlsafe_b64encode(hashlib.sha256(given.get("code_verifier", "").encode()).digest())
        if proof.decode().rstrip("=") != self.challenge and given.get("refresh_token", "") != self.refresh:
            return 400, {"error": "invalid_grant"}, {}
        self.grants.append(given["grant_type"])
        self.access, self.refresh = secrets.token_hex(12), secrets.token_hex(12)
        return 200, {"access_token": self.access, "refresh_token": self.refresh, "token_type": "Bearer"}, {}

    def answer_mcp(self, request):
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "tickets", "version": "1"}}
        result = {
            "initialize": about | {"protocolVersion": "2025-06-18"},
            "tools/list": {"tools": [{"name": "whoami", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": f"You hold {self.access}"}]},
        }[request["method"]]
        return 200, {"jsonrpc": "2.0", "id": request["id"], "result": result}, {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        text = query or self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        given = json.loads(text) if text.startswith("{") else dict(parse_qsl(text))
        status, body, headers = self.server.answer(path, given, self.headers["Authorization"])
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json"}).items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def tickets(home, tmp_path, monkeypatch):
    def browse(url):
        server.browsed.append(url)
        httpx2.get(url, follow_redirects=True, trust_env=False)

    monkeypatch.setenv("MC_BUDGET", "0")
    monkeypatch.setenv("KEYRING_FILE", str(tmp_path / "keyring.json"))
    monkeypatch.setattr(keyring.core, "_keyring_backend", FileKeyring())
    monkeypatch.setattr(webbrowser, "open", browse)
    with Tickets() as server:
        server.browsed = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        configure(tickets={"url": f"{server.url}/mcp"})
        yield server
        server.shutdown()


def sign_in(agent, name="tickets"):
    agent.wait_for(agent.agent.mcp_sign_in(name, lambda url: None))


def states(agent):
    return [(status.state, status.tools) for status in agent.wait_for(agent.agent.mcp_status())]


def whoami(agent, model):
    model.says(call("tickets__whoami"), "Done.")
    agent.ask("who am I?")
    return model.results()[-1]


def test_a_turn_opens_no_browser_and_says_how_to_sign_in(tickets, model, agent):
    model.says("Hello.")
    assert agent.ask("hello").stop_reason == "complete"
    assert "`/mcp login tickets`" in notices(agent)[0] and not tickets.browsed
    assert states(agent) == [("needs_sign_in", [])]

    sign_in(agent)
    assert whoami(agent, model) == "You hold [mc:masked]"
    assert "tickets__whoami" in tool_names(model.requests[-1]) and states(agent) == [("ready", ["whoami"])]


def test_tokens_are_only_in_the_keyring_and_a_later_run_refreshes_them(tickets, model, start_agent, tmp_path):
    sign_in(start_agent())
    tickets.access = "expired"
    assert whoami(start_agent(), model) == "You hold [mc:masked]"
    assert tickets.grants == ["authorization_code", "refresh_token"] and len(tickets.browsed) == 1
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert [file.name for file in files if tickets.refresh.encode() in file.read_bytes()] == ["keyring.json"]


def test_signing_out_revokes_and_deletes_the_tokens(tickets, agent, tmp_path):
    sign_in(agent)
    agent.wait_for(agent.agent.mcp_sign_out("Tickets"))
    assert states(agent) == [("needs_sign_in", [])]
    assert tickets.refresh is None and not (tmp_path / "keyring.json").exists()


def test_a_revoked_sign_in_fails_the_call_and_can_be_renewed(tickets, model, agent):
    sign_in(agent)
    whoami(agent, model)
    tickets.access = tickets.refresh = "revoked"
    assert "`/mcp login tickets`" in whoami(agent, model) and len(tickets.browsed) == 1
    sign_in(agent)
    assert whoami(agent, model) == "You hold [mc:masked]"


def test_with_no_keyring_an_open_server_works_and_a_sign_in_is_refused(tickets, agent, monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", fail.Keyring())
    tickets.is_open = True
    assert states(agent) == [("ready", ["whoami"])]
    with pytest.raises(McError, match="no system keyring"):
        sign_in(agent)
    assert not tickets.browsed


def test_a_keyring_that_stops_answering_is_named(tickets, start_agent, monkeypatch):
    sign_in(start_agent())
    monkeypatch.setattr(keyring.core, "_keyring_backend", fail.Keyring())
    later = start_agent()
    assert "keyring" in later.wait_for(later.agent.mcp_status())[0].problem


@pytest.mark.parametrize(
    ("name", "told"), [("tickets", "denied"), ("shop", "has no sign-in"), ("other", "No MCP server")]
)
def test_a_sign_in_that_cannot_work_says_why(tickets, agent, name, told):
    configure(tickets={"url": f"{tickets.url}/mcp"}, shop=plain())
    tickets.user_refuses = True
    with pytest.raises(McError, match=told):
        sign_in(agent, name)
