"""Choose the proxy and the CA certificates for an HTTP request, from the usual environment variables."""

import ipaddress
import os
import re
import ssl
from contextlib import suppress
from functools import cache
from typing import TypedDict
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2

from indexer.common.errors import McError

_CA_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


class HttpClientOptions(TypedDict):
    """Keyword arguments for an `httpx2` client that talks to one server."""

    proxy: httpx2.Proxy | None
    verify: ssl.SSLContext
    trust_env: bool
    follow_redirects: bool


def http_client_options(url: str) -> HttpClientOptions:
    # With `trust_env`, httpx2 fails on a proxy setting that it cannot use, even for a host that needs no proxy.
    return HttpClientOptions(
        proxy=proxy_for(url), verify=ssl_context(), trust_env=False, follow_redirects=True
    )


def proxy_for(server: str) -> httpx2.Proxy | None:
    """Return the proxy for a server's URL, or None to connect directly."""
    url = urlsplit(server)
    proxies = getproxies()
    scheme = url.scheme if proxies.get(url.scheme) else "all"
    address = proxies.get(scheme, "").strip()
    if not address or _bypasses_proxy(url, proxies.get("no", "")):
        return None
    address = re.sub(r"^socks://", "socks5://", address)  # As GNOME writes it.
    try:
        return httpx2.Proxy(address if "://" in address else f"http://{address}")
    except (ValueError, httpx2.InvalidURL):
        raise McError(
            f"{scheme.upper()}_PROXY must look like http://proxy:3128 or socks5://proxy:1080. "
            f"Correct it, or add {url.hostname} to NO_PROXY."
        ) from None


def _bypasses_proxy(url: SplitResult, no_proxy: str) -> bool:
    """Return whether the host is this machine, or is listed in NO_PROXY."""
    host = url.hostname or ""
    entries = ["localhost", "127.0.0.0/8", "::1", "0.0.0.0", *re.findall(r"[^,;\s]+", no_proxy.lower())]
    return any(_matches_no_proxy_entry(entry, url) for entry in entries) or bool(proxy_bypass(host))


def _matches_no_proxy_entry(entry: str, url: SplitResult) -> bool:
    host = url.hostname or ""
    name = entry.rpartition("://")[2].removesuffix("/").removesuffix(f":{url.port}").strip("[]")
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(name, strict=False)
    return name == "*" or f".{host}".endswith("." + name.lstrip("*."))


def extra_ca_bundles() -> list[str]:
    """Return the files of CA certificates that are configured for other tools."""
    return [os.environ[variable] for variable in _CA_BUNDLE_VARIABLES if os.environ.get(variable)]


def ssl_context() -> ssl.SSLContext:
    """Trust the system's CAs or SSL_CERT_FILE, and the extra bundles."""
    cache_key = (os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    return _load_certificates(tuple(extra_ca_bundles()), cache_key)


@cache  # Loading certificates takes longer than a local server takes to answer.
def _load_certificates(bundles: tuple[str, ...], _cache_key: object) -> ssl.SSLContext:
    try:
        context = httpx2.create_ssl_context()
    except OSError:
        # Plain HTTP still works, and an HTTPS request fails with an error that names the variable.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for path in bundles:
        with suppress(OSError):  # It was set for another tool, and may be stale.
            context.load_verify_locations(os.path.expanduser(path))
    return context
