"""Vectors in embedded Chroma, and on a real `chroma run`."""

import http.client
import json
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from indexer.embeddings.chroma import LocalChroma
from indexer.embeddings.model import normalize
from indexer.protocol import BuildIndex, Scope
from tests.support.repo import Repo, free_port, functions, wait_until

GREETING = "greet a new customer by mail"


@pytest.fixture
def chroma(tmp_path, monkeypatch):
    port = free_port()
    command = [
        Path(sys.executable).with_name("chroma"),
        "run",
        "--path",
        tmp_path / "server",
        "--host",
        "127.0.0.1",
    ]
    process = subprocess.Popen([*command, "--port", str(port)], cwd=tmp_path, stdout=subprocess.DEVNULL)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listens)
    monkeypatch.setenv("MC_CHROMA_URL", f"http://127.0.0.1:{port}")
    yield SimpleNamespace(port=port, process=process)
    process.kill()
    process.wait()


def to_chroma(chroma, method, path, body):
    upstream = http.client.HTTPConnection("127.0.0.1", chroma.port)
    upstream.request(method, path, body, {"Content-Type": "application/json"})
    response = upstream.getresponse()
    return response.status, response.read()


def gateway_to(chroma, check):
    """Relays each request, unless `check` has a status and a reply for it."""

    class Gateway(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = check(self, body) or to_chroma(chroma, self.command, self.path, body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST = relay

    return ThreadingHTTPServer(("127.0.0.1", 0), Gateway)


def test_requests_stay_within_the_quotas_of_chroma_cloud(repo, chroma, monkeypatch):
    refused = []

    def check(request, body):
        asked = json.loads(body or "{}")
        ids = len(asked.get("ids") or ())
        is_query = request.path.endswith("/query")
        if asked.get("n_results", 0) > 300 or ids > (1000 if is_query else 300):
            refused.append(request.path)
            return 422, b"quota exceeded"
        return None

    for name in ("many", "more"):  # Together they would be over the size limit of a file.
        repo.write(f"lib/{name}.py", functions(550, name))
    repo.write("lib/mail.py", "def send_welcome_email(user): ...\n")
    repo.write("other.py", "x = 1\n")
    with gateway_to(chroma, check) as gateway:
        threading.Thread(target=gateway.serve_forever, daemon=True).start()
        monkeypatch.setenv("MC_CHROMA_URL", f"http://127.0.0.1:{gateway.server_port}")
        assert repo.client.ask(BuildIndex())["embedded"] > 1000
        for options in ({}, {"scope": Scope(("lib",))}, {"limit": 900}):
            assert repo.found(GREETING, mode="vector", **options)[0] == "lib/mail.py"
        assert repo.found(f"Bug: no mail\n\n{GREETING}. " * 9, mode="vector")[0] == "lib/mail.py"
        gateway.shutdown()
    assert refused == []


def test_two_diverging_clones_share_a_server(repo, chroma, home, tmp_path):
    repo.write("shared.py", functions(10))
    repo.write("mail.py", "def send_welcome_email(user): ...\n")
    repo.commit()
    assert repo.client.ask(BuildIndex())["embedded"] == 11
    repo.git("clone", "-q", ".", str(tmp_path / "clone"))
    clone = Repo(tmp_path / "clone")
    theirs = {"MC_HOME": str(tmp_path / "their home")}  # With no vector cache.
    (clone.root / "mail.py").unlink()
    clone.write("tax.py", "def value_added_tax(price): ...\n")

    def seen_by_teammate():
        return {
            hit["path"]
            for hit in clone.json("search", GREETING, "--mode", "vector", "-k", "50", env=theirs)["results"]
        }

    try:
        assert clone.json("index", env=theirs)["embedded"] == 1
        assert seen_by_teammate() == {"shared.py", "tax.py"}
        assert set(repo.found(GREETING, mode="vector", limit=50)) == {"shared.py", "mail.py"}
        assert not (repo.client.folder / "chroma").exists()

        (repo.root / "shared.py").unlink()  # One client's deletion takes nothing from another.
        repo.client.ask(BuildIndex())
        assert repo.json("prune", "--older-than", "1") == {"deleted": 0}
        assert repo.json("prune", "--older-than", "0") == {"deleted": 12}
        assert seen_by_teammate() == {"shared.py", "tax.py"}
        assert repo.found(GREETING, mode="vector") == ["mail.py"]
    finally:
        clone.mc("stop", env=theirs)

    chroma.process.kill()
    chroma.process.wait()
    done = repo.mc("search", "send_welcome_email")
    assert "mail.py:1-1" in done.stdout
    assert "keyword only: the Chroma server at http://127.0.0.1" in done.stderr


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_a_token_and_a_database_and_no_source_text_on_the_wire(repo, chroma, tmp_path, monkeypatch):
    traffic = []

    def check(request, body):
        traffic.append(request.path.encode() + body)
        return None if request.headers["Authorization"] == "Bearer made-up-token" else (401, b"no entry")

    certificate = tmp_path / "gateway.pem"
    request = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=gateway -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [*request.split(), "-keyout", certificate, "-out", certificate], check=True, capture_output=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    to_chroma(chroma, "POST", "/api/v2/tenants", '{"name": "acme"}')
    to_chroma(chroma, "POST", "/api/v2/tenants/acme/databases", '{"name": "code"}')
    with gateway_to(chroma, check) as gateway:
        gateway.socket = tls.wrap_socket(gateway.socket, server_side=True)
        threading.Thread(target=gateway.serve_forever, daemon=True).start()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        monkeypatch.setenv("MC_CHROMA_URL", f"https://127.0.0.1:{gateway.server_port}")
        repo.write("mail.py", "def send_welcome_email(user): ...\n")
        repo.mc("config", "chroma_tenant", "acme")
        repo.mc("config", "chroma_database", "code")
        assert "keyword only" in repo.mc("index").stderr
        monkeypatch.setenv("MC_CHROMA_TOKEN", "made-up-token")
        assert repo.found(GREETING, mode="vector") == ["mail.py"]
        gateway.shutdown()
    everything = b"\n".join(traffic)
    assert b"/tenants/acme/databases/code/" in everything
    assert not any(word in everything for word in (b"welcome", b"mail.py", b"customer"))


def test_a_local_search_within_a_scope_finds_its_nearest_however_large_the_scope(tmp_path, monkeypatch):
    monkeypatch.setattr("indexer.embeddings.chroma._LOCAL_MAX_IDS", 300)
    rows = normalize(np.random.default_rng(0).standard_normal((600, 8), dtype=np.float32))
    store = LocalChroma(tmp_path / "chroma.json", "model", capacity=20_000)
    store.add({str(number): row for number, row in enumerate(rows)})
    nearest_first = [str(number) for number in np.argsort(-rows @ rows[0])]
    for scope in (nearest_first[::60], nearest_first[::3], nearest_first[5:], nearest_first[200:]):
        found = store.search(rows[0], 5, [*scope, "unknown"])
        assert sorted(found, key=found.get, reverse=True)[:5] == scope[:5]
        assert found.keys() <= set(scope)
