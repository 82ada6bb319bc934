"""Downloads a page from approved hosts, within limits of size and time, and converts it to Markdown."""

import asyncio
import re
import socket
import warnings
from collections.abc import Awaitable, Callable, Collection
from contextlib import aclosing, suppress
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus, urljoin

import bs4
import httpx2
from markdownify import MarkdownConverter

from agent.conversation.messages import Mask
from agent.errors import ToolError
from agent.permissions.effects import Effect, Proposal
from agent.tasks import run_in_daemon_thread
from agent.web.addresses import is_private, url_key, with_scheme
from indexer import __version__
from indexer.common.errors import first_line
from indexer.common.network import proxy_for, ssl_context
from indexer.common.secrets.masking import MASK
from indexer.common.text import is_binary, replace_surrogates

Approve = Callable[[Proposal], Awaitable[None]]

MAX_BYTES = 3_000_000  # After decompression.
TIMEOUT = 30  # Seconds, for each of resolving, downloading and converting.
_CONNECT_TIMEOUT = 10  # For each of a host's addresses.
_MAX_REDIRECTS = 8
_HEADERS = {
    "User-Agent": f"mini-cursor/{__version__}",
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.5",
    "Accept-Encoding": "gzip",
}
_BINARY_TYPE = re.compile(r"image/(?!svg)|audio/|video/|font/|application/(pdf|g?zip)")
_NOT_CONTENT = "title, script, style, template, svg, iframe, nav"

warnings.filterwarnings("ignore", category=bs4.UnusualUsageWarning)  # They would be printed at the terminal.


class Page(NamedTuple):
    url: str  # After redirects.
    text: str


async def download_page(address: str, typed_urls: Collection[str], mask: Mask, approve: Approve) -> Page:
    try:
        url = _parse_url(with_scheme(address.strip()), mask)
        host, addresses, previous = b"", [""], ""
        for _ in range(_MAX_REDIRECTS + 1):
            if url.netloc != host:
                is_typed = url_key(str(url)) in typed_urls
                host, addresses = url.netloc, await _approve_and_resolve(url, is_typed, previous, approve)
            response, body = await asyncio.wait_for(_get(url, addresses), TIMEOUT)
            if not response.has_redirect_location:
                conversion = run_in_daemon_thread(_to_text, response, body, str(url))
                return Page(str(url), await asyncio.wait_for(conversion, TIMEOUT))
            previous = str(url)
            url = _parse_url(urljoin(previous, response.headers["Location"]), mask)
    except (TimeoutError, httpx2.TimeoutException):
        raise ToolError(f"The page took over {TIMEOUT} seconds.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        raise ToolError(f"The page cannot be fetched: {first_line(error)}.") from None
    raise ToolError(f"The page redirects over {_MAX_REDIRECTS} times.")


def _parse_url(text: str, mask: Mask) -> httpx2.URL:
    for spelling in (text, unquote(text), unquote_plus(text)):
        if MASK in spelling or mask(spelling) != spelling:
            raise ToolError("The URL holds a secret, so it is not fetched.")
    url = httpx2.URL(text)
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise ToolError("Give an http or https URL, with no user name or password.")
    return url


async def _approve_and_resolve(url: httpx2.URL, is_typed: bool, previous: str, approve: Approve) -> list[str]:
    """Return the only addresses that may be connected to. Approval comes first, as a DNS query can leak data."""

    def proposal(private: bool) -> Proposal:
        host = url.netloc.decode() + (" (private)" if private else "")
        return Proposal(
            Effect.FETCH, str(url), previous, category=host, is_allowed=is_typed, is_private=private
        )

    name = url.raw_host.decode()
    await approve(proposal(private=is_private(name) and not is_typed))
    has_proxy = proxy_for(str(url)) is not None
    try:
        addresses = await asyncio.wait_for(run_in_daemon_thread(_resolve, name), TIMEOUT)
    except socket.gaierror:
        if not has_proxy:
            raise
        addresses = []  # Only the proxy knows the address, so it may be private.
    if not (is_typed or is_private(name)) and (not addresses or any(map(is_private, addresses))):
        await approve(proposal(private=True))
    return [name] if has_proxy else addresses


def _resolve(name: str) -> list[str]:
    found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


async def _get(url: httpx2.URL, addresses: list[str]) -> tuple[httpx2.Response, bytes]:
    """Request a URL from the first of its host's addresses that accepts a connection."""
    for address in addresses[:-1]:
        with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
            return await _get_from(url, address)
    return await _get_from(url, addresses[-1])


async def _get_from(url: httpx2.URL, address: str) -> tuple[httpx2.Response, bytes]:
    """Return the response, and its body up to just over the limit."""
    timeout = httpx2.Timeout(None, connect=_CONNECT_TIMEOUT)
    async with httpx2.AsyncClient(
        proxy=proxy_for(str(url)), verify=ssl_context(), trust_env=False, timeout=timeout
    ) as client:
        request = client.build_request(
            "GET",
            url.copy_with(host=address),
            headers=_HEADERS | {"Host": url.netloc.decode()},
            extensions={"sni_hostname": url.raw_host.decode()},  # The certificate is checked against it too.
        )
        body = bytearray()
        async with aclosing(await client.send(request, stream=True)) as response:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_BYTES:
                    break
        return response, bytes(body)


def _to_text(response: httpx2.Response, body: bytes, url: str) -> str:
    media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    charset = response.charset_encoding or ""
    if _BINARY_TYPE.match(media_type) or (is_binary(body) and "16" not in charset):
        text = f"[The content is {media_type or 'binary'}, which fetch_url cannot read.]"
    else:
        is_html = "html" in media_type or (not media_type and b"<html" in body[:1000].lower())
        # Cut at an ASCII byte, so that half a character does not make the encoding seem wrong.
        kept = body if len(body) <= MAX_BYTES else body[:MAX_BYTES].rstrip(bytes(range(128, 256)))
        decoded = bs4.UnicodeDammit(kept, user_encodings=[charset or "utf-8"], is_html=is_html)
        text = replace_surrogates(decoded.unicode_markup or "")
        text = _to_markdown(text, url) if is_html else text.replace("\r\n", "\n")
    if response.is_error:
        raise ToolError(f"The server answered HTTP {response.status_code}. {text[:300]}".strip())
    return text + (f"\n[Only the first {MAX_BYTES:,} bytes were read.]" if len(body) > MAX_BYTES else "")


def _to_markdown(html: str, url: str) -> str:
    soup = bs4.BeautifulSoup(html, "html.parser")
    if base := soup.select_one("base[href]"):
        with suppress(ValueError):
            url = urljoin(url, str(base["href"]))
    for tag in soup.select(_NOT_CONTENT):
        tag.extract()
    for attribute in ("href", "src"):
        for tag in soup.select(f"[{attribute}]"):
            target = str(tag[attribute])
            with suppress(ValueError):
                tag[attribute] = "" if target.startswith(("#", "data:")) else urljoin(url, target)
    content = soup.main if soup.main and soup.main.get_text().strip() else soup
    converter = MarkdownConverter(heading_style="ATX", escape_asterisks=False, escape_underscores=False)
    try:
        return re.sub(r"\n{4,}", "\n\n\n", converter.convert_soup(content)).strip()
    except RecursionError:  # Unclosed tags nest ever deeper.
        return content.get_text("\n", strip=True)
