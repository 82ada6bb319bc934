"""Secrets that are known by their form, or by what stands around them, in any text."""

import re
from collections.abc import Iterator

from indexer.base.secret_names import is_placeholder, looks_generated, reads_as_words

Span = tuple[int, int]

SHORTEST_PASSWORD = 5  # A shorter value is not masked even where it is assigned.

# Each pattern opens with a literal, which makes the scan fast. A match is masked whole.
_TOKENS = [
    re.compile(pattern)
    for pattern in (
        r"sk-[A-Za-z0-9_-]{24,}",  # OpenAI, Anthropic, DeepSeek, OpenRouter
        r"gh[pousr]_[A-Za-z0-9]{30,}",
        r"github_pat_[A-Za-z0-9_]{40,}",
        r"glpat-[A-Za-z0-9_-]{20,}",
        r"AKIA[A-Z0-9]{16}\b",
        r"ASIA[A-Z0-9]{16}\b",
        r"AIza[A-Za-z0-9_-]{35}",
        r"xox[abeprs]-[A-Za-z0-9-]{20,}",
        r"sk_(?:live|test)_[A-Za-z0-9]{20,}",
        r"rk_live_[A-Za-z0-9]{20,}",
        r"whsec_[A-Za-z0-9]{24,}",
        r"npm_[A-Za-z0-9]{36}",
        r"pypi-AgE[A-Za-z0-9_-]{50,}",
        r"hf_[A-Za-z0-9]{34}\b",
        r"SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43}",
        r"eyJ[A-Za-z0-9_-]{10,2000}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{20,}",  # JSON Web Token
    )
]
_KEY_HEAD = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----")
_LONGEST_KEY = 20_000
_KEY_BODY = re.compile(r"(?<!\\)[A-Za-z0-9+/=]{16,}")
_KEY_LINES = re.compile(r"""(?:(?:[\s"',+]|\\[rn])*[A-Za-z0-9+/=]{16,})*""")

_PORT_AND_QUERY = r"(?:\d+|[%$][A-Z_]+|\$?\{\w+\})[?#,;&]"  # No password, as in `http://host:80?to=a@b.org`.
_URL_LOGIN = re.compile(
    rf"""://(?P<user>[^/:\s"'`\[?#]*)(?::(?!{_PORT_AND_QUERY})(?P<password>[^/\s"'`]+))?@"""
)
# These values have no form of their own, but their names do.
_NAMED = [
    re.compile(pattern)
    for pattern in (
        r"[?&;](?i:password|pwd|(?:access_|private_|auth_)?token|api_?key|(?:client_)?secret|sig|accountkey)"
        r"=(?P<value>[\w%+/=.~!*@-]{8,})(?![\w(\[])",
        r"_auth(?:Token)?=\"?(?P<value>[\w+/=.-]{16,})",  # npm
        *(
            rf"""{name}["']? ?[=:] ?["']?(?P<value>[A-Za-z0-9+/=]{{40,}})"""  # AWS
            for name in ("secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey", "aws_session_token")
        ),
    )
]


def find_by_form(text: str) -> Iterator[Span]:
    """Where the secrets are. Spans may overlap, and none holds a line's end."""
    yield from _private_keys(text)
    yield from url_secrets(text)
    for pattern in _TOKENS:
        yield from (found.span() for found in pattern.finditer(text) if _is_token(found))
    for pattern in _NAMED:
        yield from (found.span(1) for found in pattern.finditer(text) if not _is_stand_in(found[1]))


def url_secrets(text: str) -> Iterator[Span]:
    """The passwords in URLs, and the tokens that stand in place of a user."""
    for login in _URL_LOGIN.finditer(text):
        if looks_generated(login["user"]):
            yield login.span("user")
        password = login["password"] or ""
        # To mask the second `shop` in `shop:shop` would hide nothing.
        if len(password) >= SHORTEST_PASSWORD and password != login["user"] and not is_placeholder(password):
            yield login.span("password")


def _is_stand_in(value: str) -> bool:
    """True of a variable or a placeholder that stands where a secret would, as in `?token=user.token`."""
    return is_placeholder(value) or (reads_as_words(value) and not re.search(r"\d", value))


def _is_token(found: re.Match[str]) -> bool:
    before = found.string[max(found.start() - 2, 0) : found.start()]
    inside_word = before[-1:].isalnum() and not before.startswith("\\")  # As in `task-…`, but not `\nsk-…`.
    is_words = re.fullmatch(r"[a-z]{1,15}([_-]+([a-z]{1,15}|\d{1,3}))+", found[0])
    return not (inside_word or is_words)


def _private_keys(text: str) -> Iterator[Span]:
    for head in _KEY_HEAD.finditer(text):
        start = head.end()
        end = text.find("-----END", start, start + _LONGEST_KEY)
        if end < 0 or _KEY_HEAD.search(text, start, end):  # A fragment, which ends where its base64 does.
            end = next(_KEY_LINES.finditer(text, start)).end()
        # Code that only mentions the header has no run of base64 behind it.
        if re.search(r"[A-Za-z0-9+/]{40}", text[start:end][:300]):
            yield from (line.span() for line in _KEY_BODY.finditer(text, start, end))
