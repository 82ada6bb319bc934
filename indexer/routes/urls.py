"""Find URLs in a text, and match them with the patterns of routes."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from indexer.common.file_types import detect_language, detect_role
from indexer.routes.declarations import HTTP_METHODS, conventions

_METHOD = "|".join(HTTP_METHODS)
_SEGMENT = r"[^\s/?#\"'`|\\,;]"
_URL = re.compile(
    rf"(?:(?:\b(?P<method>{_METHOD})\b[^/\n]{{0,30}}?|\b(?P<verb>(?i:{_METHOD})) )?(?<![^\s\"'`(=\[\x80-\uffff])"
    r"(?:(?:(?:https?|wss?)://|(?=localhost\b|[\w.-]{1,99}(?::\d+|\.(?:com|org|net|io|\d+))/))(?P<host>[^\s/\"'`]{1,300}))?"
    rf"(?=/)|^(?=[\w-]+/{_SEGMENT}\S*$)|\b(?P<bare_method>{_METHOD}) (?=[\w-]+/))"
    rf"(?P<path>(?:/?#!?(?=/))?(?:/?{_SEGMENT}{{1,300}}+/?){{0,12}}+/?)(?:[?#]\S*)?"
)
_LOCAL_HOST = re.compile(r"([^.]*|[\d.]+|.*\.(local|localhost|test|internal))(:\d+)?")
_SYSTEM_FOLDER = re.compile(r"/(bin|dev|etc|lib|mnt|opt|proc|root|sys|tmp|usr|var|Users|home/[^/]+)/")

_PLACEHOLDER = re.compile(
    r"((?:\((?:[^()]|\([^()]*\))*\)[?*+]?|\{(?:[^{}]|\{[^{}]*\})*\}|<[^<>]*>|\[+[^\]]*\]+[*+]?"
    r"|(?<!\w):\w+(?:\([^()]*\))?[?*+]?|\.?\*+\w*)+)"
)
_WILDCARD = re.compile(r"^\W?\*|\.\.|\.[*+]|\bpath:|:path\}|:\w+[*+]$|^\(:?\w+/")
_OPTIONAL = re.compile(r"\?\}?$|^\[\[|^\(:|^\{(:|\w+=)")
_TYPES = {r"\b(int|long)\b|\\d|0-9": r"\d+", r"(?i)\b[gu]uid\b": r"[\da-f]{8}-[\da-f-]{27}"}


class Url(NamedTuple):
    path: str  # In lower case, without a trailing slash.
    method: str
    is_remote: bool  # It may be another site's.
    is_request: bool  # A method or a local host shows that it is no file and no other site's page.


class PatternMatch(NamedTuple):
    leftover: list[str]  # The URL's first segments, before the pattern.
    literals: int  # How many segments have fixed text.
    fit: int  # Typed placeholders that fit, less those that do not, less wildcards.


def find_urls(text: str) -> list[Url]:
    """Return the URLs that may be the application's own. Those with a method come first."""
    urls = []
    for match in _URL.finditer(text) if "/" in text else ():
        method = match["method"] or match["bare_method"] or ""
        host = (match["host"] or "").lower()
        path = "/" + unquote(match["path"]).rstrip(".:!)").strip("/#!")
        is_remote = not _LOCAL_HOST.fullmatch(host)
        is_request = bool(method or (host and not is_remote))
        is_other_site = re.search(conventions()["other_sites"], host)
        if not is_other_site and (is_request or not (path == "/" or _is_file_path(path))):
            urls.append(
                Url(path.lower().rstrip("/"), method or (match["verb"] or "").upper(), is_remote, is_request)
            )
    return sorted(dict.fromkeys(urls), key=lambda url: not url.method)


def _is_file_path(path: str) -> bool:
    name = re.sub(r"[:\d]*$", "", path.rpartition("/")[2])
    is_code = (
        "." in name and detect_language(name) != "text" and detect_role(name) in ("source", "test", "docs")
    )
    return bool(_SYSTEM_FOLDER.match(path)) or (is_code and path.count("/") > 1)


def may_match(pattern: str, url: Url) -> bool:
    """Rule out most patterns without compiling them: the URL must have their fixed text."""
    return all(text in url.path for segment in _segments(pattern) for text in segment[::2])


def match_pattern(pattern: str, url: Url) -> PatternMatch | None:
    """Match a pattern with the URL, or else with what follows its first few segments."""
    segments = _segments(pattern)
    source = "".join(map(_segment_regex, segments))
    match = re.fullmatch(rf"((?:/[^/]+){{0,3}}?){source}(?:\.(?:json|xml|html|csv|rss|atom))?", url.path)
    if not match:
        return None
    leftover, *typed = match.groups()
    fit = sum(1 if value else -1 for value in typed) - source.count("/.*")
    return PatternMatch(leftover.split("/")[1:], sum(any(segment[::2]) for segment in segments), fit)


@lru_cache(maxsize=20_000)
def _segments(pattern: str) -> list[list[str]]:
    """Split a pattern at its slashes. In a segment, fixed text alternates with placeholders."""
    pattern = re.sub(r"(?<![^/])\^|\{\$\}|/?\??\$(?![^/])|\(\.:format\)", "", pattern)
    segments = [[""]]
    for position, part in enumerate(_PLACEHOLDER.split(re.sub(r"([({])/", r"/\1", pattern))):
        if position % 2:
            segments[-1] += [part, ""]
        else:
            segments[-1][-1], *others = part.lower().replace("\\", "").split("/")
            segments += [[text] for text in others]
    return [segment for segment in segments if segment != [""]]


def _segment_regex(segment: list[str]) -> str:
    is_one_placeholder = segment[::2] == ["", ""]
    if is_one_placeholder and _WILDCARD.search(segment[1]):
        return "(?:/.*)?"
    parts = (
        _placeholder_regex(part) if position % 2 else re.escape(part) for position, part in enumerate(segment)
    )
    return f"(?:/{''.join(parts)})" + ("?" if is_one_placeholder and _OPTIONAL.search(segment[1]) else "")


def _placeholder_regex(placeholder: str) -> str:
    """A type only ranks routes, since people write `123` or `{id}` for any value."""
    typed = "".join(f"({regex})|" for name, regex in _TYPES.items() if re.search(name, placeholder))
    return f"(?:{typed}[^/]*?)" if _OPTIONAL.search(placeholder) else f"(?:{typed}[^/]+?)"
