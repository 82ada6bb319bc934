"""The proxy and the certificates with which to reach a server, as desktops and companies set them."""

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

_MORE_AUTHORITIES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


class Route(TypedDict):
    """Arguments for an HTTP client that talks to one server."""

    proxy: httpx2.Proxy | None
    verify: ssl.SSLContext
    trust_env: bool
    follow_redirects: bool


def http_client_options(url: str) -> Route:
    variables = ("SSL_CERT_FILE", "SSL_CERT_DIR", *_MORE_AUTHORITIES)
    named = tuple((variable, os.environ[variable]) for variable in variables if os.environ.get(variable))
    # Left to itself, the client would fail on a proxy that it cannot use, even for a host that needs none.
    return Route(proxy=proxy_for(url), verify=_authorities(named), trust_env=False, follow_redirects=True)


def proxy_for(server: str) -> httpx2.Proxy | None:
    url = urlsplit(server)
    proxies = getproxies()
    scheme = url.scheme if proxies.get(url.scheme) else "all"
    address = proxies.get(scheme, "").strip()
    if not address or _is_direct(url, proxies.get("no", "")):
        return None
    address = re.sub(r"^socks://", "socks5://", address)  # As GNOME writes it.
    try:
        return httpx2.Proxy(address if "://" in address else f"http://{address}")
    except (ValueError, httpx2.InvalidURL):
        raise McError(
            f"{scheme.upper()}_PROXY must look like http://proxy:3128 or socks5://proxy:1080. "
            f"Correct it, or add {url.hostname} to NO_PROXY."
        ) from None


def _is_direct(url: SplitResult, exceptions: str) -> bool:
    """Whether a host is this machine, which no proxy could reach, or is one of the user's exceptions."""
    host = url.hostname or ""
    entries = ["localhost", "127.0.0.0/8", "::1", "0.0.0.0", *re.findall(r"[^,;\s]+", exceptions.lower())]
    return any(_covers(entry, url) for entry in entries) or bool(proxy_bypass(host))


def _covers(entry: str, url: SplitResult) -> bool:
    host = url.hostname or ""
    name = entry.rpartition("://")[2].removesuffix("/").removesuffix(f":{url.port}").strip("[]")
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(name, strict=False)
    return name == "*" or f".{host}".endswith("." + name.lstrip("*."))


@cache  # Loading them takes longer than a local server does to answer.
def _authorities(named: tuple[tuple[str, str], ...]) -> ssl.SSLContext:
    """The system's, or those in SSL_CERT_FILE, and any that the user has named for other tools."""
    try:
        context = httpx2.create_ssl_context()
    except (
        OSError
    ):  # A server that has no certificate still works, and for another the error names the variable.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for variable, path in named:
        if variable in _MORE_AUTHORITIES:
            with suppress(OSError):  # It was set for another tool, and may be long out of date.
                context.load_verify_locations(os.path.expanduser(path))
    return context
