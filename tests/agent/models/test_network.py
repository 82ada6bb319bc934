"""Proxies, certificates and URLs. Every host name here resolves only inside the test's own proxy."""

import datetime
import ipaddress
import os
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from indexer.common.errors import McError
from indexer.common.network import proxy_for
from indexer.embeddings.onnx_model import _REVISION
from tests.agent.models.helpers import ask
from tests.support.model import Http, ScriptedModel
from tests.support.repo import free_port

WINDOW = {"default_generation_settings": {"n_ctx": 5000}}


@pytest.fixture(autouse=True)
def no_network_settings(monkeypatch):
    for variable in list(os.environ):
        if variable.upper().endswith(("_PROXY", "_CA_BUNDLE", "_CA_CERTS")) or variable.startswith(
            "SSL_CERT"
        ):
            monkeypatch.delenv(variable)


@pytest.fixture
def socks_port(model):
    """A SOCKS5 proxy that leads every connection to the scripted server."""
    port = int(model.url.split(":")[2].removesuffix("/v1"))

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            for answer in (b"\5\0", b"\5\0\0\1" + bytes(6)):
                self.request.recv(300)
                self.request.sendall(answer)
            with socket.create_connection(("127.0.0.1", port)) as server:
                other = {self.request: server, server: self.request}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy.server_address[1]
        proxy.shutdown()


@pytest.mark.parametrize("kind", ["http", "bare", "socks5", "socks"])
def test_requests_and_probes_go_through_the_proxy(model, connect, name, socks_port, monkeypatch, kind):
    address = model.url.removesuffix("/v1")
    if kind.startswith("socks"):
        monkeypatch.setenv("ALL_PROXY", f"{kind}://127.0.0.1:{socks_port}/")
    else:
        monkeypatch.setenv("http_proxy", address if kind == "http" else address.removeprefix("http://"))
    model.pages["/props"] = WINDOW
    model.says("ok")
    client = connect(name, base_urls=(f"{name.partition(':')[0]}=http://models.invalid/v1",))
    assert (client.info.window, ask(client).message.content) == (5000, "ok")


@pytest.mark.parametrize("proxy", ["socks5://127.0.0.1:{}", "socks4://127.0.0.1:{}", "http://127.0.0.1:{}"])
def test_a_model_on_this_machine_needs_no_proxy(model, connect, name, monkeypatch, proxy):
    monkeypatch.setenv("ALL_PROXY", proxy.format(free_port()))
    model.says("ok")
    assert ask(connect(name)).message.content == "ok"


@pytest.mark.parametrize(
    ("exceptions", "url", "is_direct"),
    [
        ("*", "http://gpu.corp.invalid", True),
        ("a.invalid, .CORP.invalid", "http://gpu.corp.invalid", True),
        ("a.invalid;*.corp.invalid", "http://gpu.corp.invalid", True),
        ("gpu.invalid:8000", "http://gpu.invalid:8000", True),
        ("192.0.2.0/24", "http://192.0.2.7:8000", True),
        ("[2001:db8::1] fe80::/10", "http://[2001:db8::1]:8000", True),
        ("192.0.2.0/24,<local>", "http://198.51.100.7", False),
        ("corp.invalid", "http://notcorp.invalid", False),
        ("gpu.invalid:9000", "http://gpu.invalid:8000", False),
    ],
)
def test_no_proxy_as_people_write_it(monkeypatch, exceptions, url, is_direct):
    monkeypatch.setenv("ALL_PROXY", "socks5://proxy.invalid:1080")
    monkeypatch.setenv("NO_PROXY", exceptions)
    assert (proxy_for(url) is None) == is_direct


@pytest.mark.parametrize(
    ("proxy", "told"),
    [
        ("http://me:hunter2@127.0.0.1:{}", "through the proxy"),
        ("socks5://127.0.0.1:{}", "through the proxy"),
        ("socks4://me:hunter2@127.0.0.1:{}", "ALL_PROXY must look like"),
    ],
)
def test_a_proxy_that_fails_is_named(connect, monkeypatch, proxy, told):
    monkeypatch.setenv("ALL_PROXY", proxy.format(free_port()))
    with pytest.raises(McError, match=told) as raised:
        ask(connect("vllm:m", base_urls=("vllm=http://models.invalid/v1",)))
    assert "hunter2" not in str(raised.value)


@pytest.fixture
def company_server(tmp_path):
    """A server whose certificate no system trusts, and that certificate's file."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = serialization.Encoding.PEM
    (tmp_path / "ca.pem").write_bytes(
        builder.add_extension(addresses, False).sign(key, hashes.SHA256()).public_bytes(pem)
    )
    (tmp_path / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    with closing(ScriptedModel(context)) as server:
        yield server, tmp_path / "ca.pem"


@pytest.mark.parametrize(
    "variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"]
)
def test_a_companys_certificate(connect, company_server, monkeypatch, variable):
    server, certificate = company_server
    server.pages["/props"] = WINDOW
    server.says("ok")
    urls = (f"anthropic={server.url}",)
    with pytest.raises(McError, match=r"is not trusted \(self.signed certificate\).*SSL_CERT_FILE"):
        ask(connect("anthropic:m", base_urls=urls))
    monkeypatch.setenv(variable, str(certificate))
    client = connect("anthropic:m", base_urls=urls)
    assert (client.info.window, ask(client).message.content) == (5000, "ok")


def test_the_embedding_model_is_downloaded_with_a_companys_certificate(company_server, tmp_path):
    server, certificate = company_server
    handler = server._server.RequestHandlerClass
    handler.do_HEAD = handler.do_GET
    headers = {"ETag": '"abc"', "X-Repo-Commit": _REVISION, "Content-Length": "2"}
    server.pages[f"/a/b/resolve/{_REVISION}/tokenizer.json"] = Http(200, {}, headers)
    environment = os.environ | {
        "HF_ENDPOINT": server.url.removesuffix("/v1"),
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HOME": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "REQUESTS_CA_BUNDLE": str(certificate),
    }
    program = (
        "from indexer.embeddings.onnx_model import _cached_download as download;"
        "print(download('a/b', 'tokenizer.json').read_text())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "{}\n"


@pytest.mark.parametrize("ending", ["?api-version=2025-01-01", "/chat/completions?api-version=2025-01-01"])
def test_the_query_of_a_url_is_kept(model, connect, name, ending):
    model.says("ok")
    ask(connect(name, base_urls=(f"{name.partition(':')[0]}={model.url}{ending}",)))
    assert len(model.visits) > 1 and all(
        "api-version=2025-01-01" in path.partition("?")[2] for path in model.visits
    )
