"""Whether a setting is a secret, judged by its name and by how its value reads."""

import re
from collections.abc import Iterator

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_LONGEST_WORD = 15
_FEW_WORDS = 3
_SHORTEST_PASSPHRASE = 3  # In words.
_SHORTEST_MEAN_WORD = 3  # Random text changes between digits, capitals and small letters sooner than this.
_JOINED_WORDS = re.compile(r"[\w\s./:,{}#*~-]*")
_TWO_NUMBERS_IN_A_WORD = re.compile(r"\d[A-Za-z]+\d+[A-Za-z]|[A-Za-z]\d+[A-Za-z]+\d\d|\d\d[A-Za-z]+\d\d")
_HOMEMADE_PASSWORD = re.compile(r"[A-Z][a-z]+[-_.]?\d\d+$")  # As `Summer2024` is.

# These are matched against a name's words, in capitals and joined by `_`.
_SURELY_SECRET = re.compile(
    r"""
    ( SECRET | TOKEN | AUTHORIZATION | PASS_?(WORD|WD|PHRASE) | (SMTP|MAIL|DB|SQL|SSH)PASS
    | (^|_)(PASS|PAT|AUTH|SALT|CREDENTIALS?) | _PWD?
    | (API|ACCESS|SECRET|PRIVATE|MASTER|ADMIN|APP|AUTH|ACCOUNT|CLIENT|LICENSE|SIGNING|ENCRYPTION)_?KEY
    )
    (_(\d+|BASE|DATA|OLD|NEW|LOCAL|DEV|TEST|STAGING|LIVE|PROD|PRODUCTION|ADMIN|ROOT|READONLY))*$
    """,
    re.VERBOSE,
)
_PERHAPS_SECRET = re.compile(r"(SECRET|TOKEN|PASSWORD|PASSWD|CREDENTIAL|KEY|SALT|DSN|WEBHOOK)S?(_|$)")
_PUBLIC = re.compile(
    r"_(FILE|PATH|DIR|HOST|DOMAIN|USER|EMAIL|NAME|TYPE|HEADER|PREFIX|ALGORITHM|TTL)$|(?<!WEBHOOK)_UR[LI]$"
    r"|(^|_)(PUBLIC|PUBLISHABLE|SORT|PARTITION|CACHE|GPG)_KEY|^GIT_CONFIG_KEY_|^SIGNINGKEY$"
)
_SWITCH = re.compile(r"|true|false|yes|no|on|off|none|null|\d{1,3}", re.I)
_PATH = re.compile(r"(~|\.{0,2})/.*")

_GENERATED = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[A-Za-z0-9+=]{24,}")
_TEMPLATE = re.compile(r"\$([{(].*|[a-zA-Z_]+|[A-Z_\d]+)|#?\{.*\}|<.*>|\[.*\]|[%\\]\(.*|%\w+%|[*xX.…]+")
_STOCK_WORDS = re.compile(
    r"(my|your|the|some|an?|db|user|admin|root|test|dev|api|access|auth|proxy|change_?me|example|here"
    r"|pass(word|wd)?|pwd?|secret|token|key|(x-)?oauth2?|basic|[-_.]){1,9}\d{0,3}",
    re.I,
)
_NAME_OF_A_SECRET = re.compile(r"\w+(_(?i:token|key|secret|password)|Token|Key|Secret|Password)")


def is_secret_setting(name: str, value: str) -> bool:
    """`DB_PASSWORD` holds a secret whatever it is. `STRIPE_KEY` does only if it does not read as words."""
    words = "_".join(_WORD.findall(name)).upper()
    is_path = _PATH.fullmatch(value) and reads_as_words(value)
    if is_path or _SWITCH.fullmatch(value) or _PUBLIC.search(words):
        return False
    if _SURELY_SECRET.search(words):
        return True
    return bool(_PERHAPS_SECRET.search(words)) and not reads_as_words(value)


def reads_as_words(value: str) -> bool:
    """True of `created_at`, `addressLine2` and `uploads/2024/a.csv`, and not of what a generator makes."""
    words = _WORD.findall(value)
    if not _JOINED_WORDS.fullmatch(value) or _TWO_NUMBERS_IN_A_WORD.search(value):
        return False
    if any(len(word) > _LONGEST_WORD for word in words) or _HOMEMADE_PASSWORD.search(value):
        return False
    return value.islower() or len(words) <= _FEW_WORDS or len(value) >= _SHORTEST_MEAN_WORD * len(words)


def looks_random(value: str) -> bool:
    return bool(_GENERATED.fullmatch(value)) and not reads_as_words(value)


def is_ordinary(value: str) -> bool:
    """Whether code or a question may well have this value by chance, as a word, an identifier or a number."""
    has_digits = any(map(str.isdigit, value))
    is_passphrase = len(value.split("-")) >= _SHORTEST_PASSPHRASE  # `open-the-door`, but not `lm-studio`.
    if value.isdigit() or (not has_digits and not is_passphrase and reads_as_words(value)):
        return len(value) <= _LONGEST_WORD or bool(_NAME_OF_A_SECRET.fullmatch(value))
    return is_placeholder(value)


def is_template(value: str) -> bool:
    """True of what a program or a reader fills in, such as `${TOKEN}`, `<password>` or `****`."""
    return bool(_TEMPLATE.fullmatch(value))


def is_placeholder(value: str) -> bool:
    """True of a template, and of what examples have for a secret, such as `mypassword` or `YOUR_TOKEN`."""
    return is_template(value) or bool(_STOCK_WORDS.fullmatch(value))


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
        if looks_random(login["user"]):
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
