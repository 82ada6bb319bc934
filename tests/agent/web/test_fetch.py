"""Every request goes to a server on loopback. Other addresses are only classified."""

import gzip
import re
import socket
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat
from urllib.parse import quote

import pytest

from agent.conversation.inputs import Inbox
from agent.conversation.storage import find_conversation, load_conversation
from agent.permissions.policy import Policy
from agent.web import download
from agent.web.addresses import is_private, typed_url_keys, url_key
from tests.agent.hooks.test_hooks import deciding, user_hook
from tests.agent.models.test_network import company_server as company_server
from tests.support.agent import User
from tests.support.model import call
from tests.support.repo import wait_until
from tests.support.team import ScriptedTeam, delegate


class Site(ThreadingHTTPServer):
    def __init__(self):
        self.pages, self.visits = {}, []
        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def page(self, path, body=b"hello", status=200, host="127.0.0.1", **headers):
        self.pages[path] = status, {"Content_Type": "text/html"} | headers, body
        return f"http://{host}:{self.server_port}{path}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append((self.headers["Host"].partition(":")[0], self.path))
        status, headers, body = self.server.pages[self.path]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        with suppress(ConnectionError):
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    """A server that every `.test` name resolves to."""
    resolve = socket.getaddrinfo

    def resolve_locally(name, *rest, **options):
        if isinstance(name, str | bytes) and ".test" in str(name):
            server.lookups.append(name)
            name = "127.0.0.1"
        return resolve(name, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_locally)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("MC_BUDGET", "0")
    with Site() as server:
        server.lookups = []
        yield server
        server.shutdown()


@pytest.fixture
def public(monkeypatch):
    monkeypatch.setattr(download, "is_private", lambda host: False)


@pytest.fixture
def fetch(site, start_agent):
    agent = start_agent(policy=Policy(User()))
    return lambda url, **more: agent.use("fetch_url", url=url, **more)


PRIVATE = "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 0.0.0.0 224.0.0.1 localhost"
PRIVATE += (
    " A.LOCALHOST. ::1 :: fe80::1%eth0 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::a00:1"
)


def test_addresses_that_the_internet_cannot_reach_are_private():
    assert all(map(is_private, PRIVATE.split()))
    assert not any(
        map(is_private, ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808", "a.test"])
    )


@pytest.mark.parametrize(
    ("text", "url", "is_typed"),
    [
        ("read (HTTPS://A.test/b).", "https://a.test:443/b/#c", True),
        ("see [it](https://a.test/B_(c)), please", "https://a.test/B_(c)", True),
        ("open localhost:3000/é", "http://localhost:3000/%C3%A9", True),
        ("read a.test/b", "https://a.test/b", True),
        ("https://a.test/b", "https://a.test/b?more", False),
        ("https://a.test/bc", "https://a.test/b", False),
        ("https://a.test/?next=http://localhost/", "http://localhost/", False),
        ("fix setup.py", "https://setup.py", False),
    ],
)
def test_a_typed_url_is_recognised_in_any_spelling_and_no_other_is(text, url, is_typed):
    assert (url_key(url) in typed_url_keys(text)) == is_typed


def test_html_becomes_markdown_with_absolute_links_and_no_scripts(site, fetch):
    html = (
        "<nav>Menu</nav><main><h1>Größe</h1><script>x()</script><a href=b>a_b</a><pre>if x:\n  y</pre></main>"
    )
    url = site.page("/a", html.encode("latin-1"), Content_Type="text/html; charset=ISO-8859-1")
    assert fetch(url).text.partition("\n")[2] == f"# Größe\n\n[a_b]({url[:-1]}b)\n\n```\nif x:\n  y\n```"


@pytest.mark.parametrize(
    ("body", "options", "told"),
    [
        ('{"a": "<é>"}'.encode("utf-16"), {"Content_Type": "application/json"}, '{"a": "<é>"}'),
        (b"%PDF", {"Content_Type": "application/pdf"}, "application/pdf, which fetch_url cannot read"),
        (b"<div>" * 1200 + b"deep", {}, "deep"),
        (b"gone", {"status": 404}, "HTTP 404. gone"),
        (b"", {"status": 302, "Location": "/"}, "redirects over"),
        (b"", {"status": 302, "Location": "ftp://127.0.0.1/"}, "http or https"),
        (b"bad", {"Content_Encoding": "gzip"}, "cannot be fetched"),
    ],
    ids=range(7),
)
def test_other_answers_are_shown_or_explained(site, fetch, body, options, told):
    assert told in fetch(site.page("/", body, **options)).text


def test_a_long_page_comes_in_parts_from_one_download(site, fetch):
    text = "".join(f"línea {number}\n" for number in range(2000))
    url = site.page("/", text.encode(), Content_Type="text/plain")
    parts, offset = [], "0"
    while offset:
        shown = fetch(url, offset=int(offset)).text.partition("\n")[2]
        part, offset = re.fullmatch(r"(.*?)(?:\n\[.* offset=(\d+)\])?", shown, re.S).groups()
        parts.append(part)
    assert "".join(parts) == text and len(parts) > 2 and len(site.visits) == 1


@pytest.mark.parametrize(
    ("body", "headers"),
    [(repeat(b"a" * 999), {}), (gzip.compress(b"a" * 10**6), {"Content_Encoding": "gzip"})],
    ids="ab",
)
def test_an_endless_or_compressed_body_is_cut(site, fetch, monkeypatch, body, headers):
    monkeypatch.setattr(download, "MAX_BYTES", 5000)
    text = fetch(site.page("/", body, **headers)).text
    assert text.endswith("a" * 5000 + "\n[Only the first 5,000 bytes were read.]")


def test_a_server_that_stalls_is_given_up_on(site, fetch, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT", 0.1)
    released = threading.Event()
    assert "took over" in fetch(site.page("/", (b"a" for _ in iter(released.wait, True)))).text
    released.set()


@pytest.mark.parametrize("mode", ["ask", "plan", "yes"])
def test_a_host_is_asked_about_once_in_every_mode_but_yes(site, public, start_agent, mode):
    user = User()
    agent = start_agent(policy=Policy(user))
    agent.agent.modes.switch(mode)
    other = site.page("/c", host="b.test")
    urls = [site.page("/a", host="a.test"), site.page("/b", status=302, Location=other, host="a.test")]
    assert all(agent.use("fetch_url", url=url).text.endswith("hello") for url in urls)
    assert user.subjects == ([] if mode == "yes" else [urls[0], other])


def test_a_declined_host_is_not_even_resolved(site, start_agent):
    assert start_agent(policy=Policy()).use("fetch_url", url=site.page("/", host="a.test")).error
    assert not site.lookups and not site.visits


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "a.test", "127.1"])
def test_an_untyped_private_address_asks_even_under_yes(site, start_agent, host):
    user_hook("PreToolUse", deciding("allow"))
    user = User(approved=False)
    assert start_agent(policy=Policy(user, yes=True)).use("fetch_url", url=site.page("/", host=host)).error
    assert "private" in user.asked[0].warnings[0] and not site.visits


def test_a_name_is_resolved_once_and_that_address_is_used(site, fetch):
    site.page("/b")
    assert not fetch(site.page("/a", status=302, Location="/b", host="a.test")).error
    assert site.lookups == ["a.test"] and site.visits == [("a.test", "/a"), ("a.test", "/b")]


def test_a_hook_sees_a_redirect_to_another_host(site, public, agent):
    user_hook("PreToolUse", "! grep -q b.test || exit 2", "WebFetch")
    url = site.page("/", status=302, Location=site.page("/b", host="b.test"))
    assert "Blocked" in agent.use("fetch_url", url=url).text and len(site.visits) == 1


def test_only_a_typed_url_is_fetched_unasked_also_by_a_helper_after_resuming(repo, site, model, start_agent):
    typed, steered, piped, expanded = urls = [site.page(f"/{name}") for name in "abcd"]
    redirecting = site.page("/e", status=302, Location=site.page("/f", host="localhost"))
    inbox = Inbox()
    inbox.lines.append(f"and {steered} or {redirecting}")
    model.says("Later.")
    start_agent().ask(f"read {typed} {expanded}", inbox, typed=f"read {typed}.", attached=piped)
    resumed = start_agent()
    resumed.start_over(load_conversation(find_conversation(repo.root)))
    calls = [call("fetch_url", url=url) for url in (*urls, redirecting)]
    ScriptedTeam(model, lead=[delegate(a=[]), "Done."], a=[calls, "Done."])
    assert resumed.ask("go").stop_reason == "declined"
    assert [path for _, path in site.visits] == ["/a", "/b", "/e"]


@pytest.mark.parametrize("spell", [str, quote, lambda secret: "[mc:masked]"])
def test_a_url_that_holds_a_secret_is_refused(repo, site, fetch, spell):
    repo.write(".env", "DB_PASSWORD=tr0ub4dor@and-3\n")
    assert "holds a secret" in fetch(site.page("/") + "?q=" + spell("tr0ub4dor@and-3")).text
    assert not site.visits


def test_a_certificate_is_checked_against_the_name_and_not_the_address(fetch, company_server, monkeypatch):
    server, certificate = company_server  # Its certificate is for 127.0.0.1 alone.
    server.pages["/v1"] = "hello"
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert "hello" in fetch(server.url).text
    assert "a.test" in fetch(server.url.replace("127.0.0.1", "a.test")).text
    assert server.visits == ["/v1"]


def test_a_proxy_is_given_the_name(site, fetch, monkeypatch):
    monkeypatch.setenv("http_proxy", site.page(""))
    monkeypatch.setenv("no_proxy", "other")
    url = site.page("/a", host="a.test")
    site.page(url)
    assert fetch(url).text.endswith("hello") and site.visits == [("a.test", url)]


@pytest.mark.skipif(sys.platform != "linux", reason="Only there does the sandbox have its own loopback.")
def test_a_server_in_the_sandbox_is_not_mistaken_for_one_outside(site, needs_sandbox, start_agent):
    agent = start_agent(auto=True)
    agent.run(f"{sys.executable} -m http.server -b 127.0.0.1 {site.server_port}", background=True)
    wait_until(agent.agent.jobs[1].ports)
    assert "such as curl" in agent.use("fetch_url", url=site.page("/")).text


def test_links_follow_the_pages_base(site, fetch):
    url = site.page("/a", b"<head><base href=/v2/></head><a href=b>next</a>", Content_Type="text/html")
    assert f"[next]({url[:-1]}v2/b)" in fetch(url).text
