"""Recognises private addresses, and the URLs that the user has typed."""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from indexer.common.text import digest

# Without a scheme, a URL needs a port or a path to differ from a file's name.
_URL = re.compile(
    r"""(?:https?://|(?<![\w./@-])(?=(?:localhost|[\w-]+(?:\.[\w-]+)+)(?::\d|/)))[^\s<>"`]+""", re.I
)
_TRAILING_PUNCTUATION = ".,;:!?)]}'*\u2019\u201d\u3002\uff0c\uff09"
_DEFAULT_PORTS = {"http": 80, "https": 443}
_NAT64 = "64:ff9b::/96"


def is_private(host: str) -> bool:
    """Return whether an IP address or `localhost` is private. Any other name must be resolved first."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host.lower().rstrip('.')}".endswith(".localhost")
    if isinstance(address, ipaddress.IPv6Address):
        if address.ipv4_mapped or address in ipaddress.ip_network(_NAT64):
            address = ipaddress.IPv4Address(address.packed[-4:])
        elif address.is_site_local or address.sixtofour:
            return True
    return not address.is_global or address.is_multicast or address.is_reserved


def with_scheme(url: str) -> str:
    if "://" in url.partition("?")[0]:
        return url
    return ("http://" if is_private(re.split("[:/]", url)[0]) else "https://") + url


def url_key(url: str) -> str:
    """Return what identifies a URL however it is spelled. It is a digest, since a URL may hold a secret."""
    parts = urlsplit(with_scheme(url))
    port = None if parts.port == _DEFAULT_PORTS.get(parts.scheme) else parts.port
    host = (parts.hostname or "").encode("idna")
    path, query = unquote(parts.path).rstrip("/"), unquote(parts.query)
    return digest(ascii((parts.username, parts.password, host, port, path, query)).encode())


def typed_url_keys(text: str) -> Iterator[str]:
    """Yield the key of each URL in a text, both with and without the punctuation that follows it."""
    for url in _URL.findall(text.replace("](", "] ")):
        shortest = len(url.rstrip(_TRAILING_PUNCTUATION))
        for end in range(shortest, min(len(url), shortest + 3) + 1):
            with suppress(ValueError):
                yield url_key(url[:end])
