"""Heuristics that recognise a secret by the name it is assigned to, or by its format in any text."""

import re
from collections.abc import Iterator

TextSpan = tuple[int, int]

MIN_PASSWORD_LENGTH = 5  # A shorter value is not masked even where it is assigned.


# By name and value

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_MAX_WORD_LENGTH = 15
_MAX_WORDS_IN_SHORT_VALUE = 3
_MIN_PASSPHRASE_WORDS = 3
_MIN_MEAN_WORD_LENGTH = 3  # Random text switches between digits, upper case and lower case more often.
_JOINED_WORDS = re.compile(r"[\w\s./:,{}#*~-]*")
_TWO_NUMBERS_IN_A_WORD = re.compile(r"\d[A-Za-z]+\d+[A-Za-z]|[A-Za-z]\d+[A-Za-z]+\d\d|\d\d[A-Za-z]+\d\d")
_HUMAN_PASSWORD = re.compile(r"[A-Z][a-z]+[-_.]?\d\d+$")  # Such as `Summer2024`.

# These are matched against a name's words, in upper case and joined by `_`.
_SECRET_NAME = re.compile(
    r"""
    ( SECRET | TOKEN | AUTHORIZATION | PASS_?(WORD|WD|PHRASE) | (SMTP|MAIL|DB|SQL|SSH|REQUIRE)PASS
    | (^|_)(PASS|PAT|AUTH|SALT|CREDENTIALS?) | _PWD?
    | (API|ACCESS|SECRET|PRIVATE|MASTER|ADMIN|APP|AUTH|ACCOUNT|CLIENT|LICENSE|SIGNING|ENCRYPTION)_?KEY
    )
    (_(\d+|BASE|DATA|OLD|NEW|LOCAL|DEV|TEST|STAGING|LIVE|PROD|PRODUCTION|ADMIN|ROOT|READONLY))*$
    """,
    re.VERBOSE,
)
_POSSIBLY_SECRET_NAME = re.compile(r"(SECRET|TOKEN|PASSWORD|PASSWD|CREDENTIAL|KEY|SALT|DSN|WEBHOOK)S?(_|$)")
_PUBLIC_NAME = re.compile(
    r"_(FILE|PATH|DIR|HOST|DOMAIN|USER|EMAIL|NAME|TYPE|HEADER|PREFIX|ALGORITHM|TTL|ARN)$|(?<!WEBHOOK)_UR[LI]$"
    r"|(^|_)(PUBLIC|PUBLISHABLE|SORT|PARTITION|CACHE|GPG|SOCKET)_KEY|PUB_?KEY|^GIT_CONFIG_KEY_|^SIGNINGKEY$"
)
_FLAG_VALUE = re.compile(r"|true|false|yes|no|on|off|none|null|\d{1,3}", re.I)
_PATH = re.compile(r"(~|\.{0,2})/.*")

_LETTERS_AND_DIGITS = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])")
_RANDOM_STRING = re.compile(_LETTERS_AND_DIGITS.pattern + r"[A-Za-z0-9+=]{24,}")
_SUBSTITUTION = re.compile(r"\$([{(].*|[a-zA-Z_]+|[A-Z_\d]+)|#?\{.*\}|<.*>|\[.*\]|[%\\]\(.*|%\w+%|[*xX.…]+")
_EXAMPLE_VALUE = re.compile(
    r"(my|your|the|some|an?|db|user|admin|root|test|dev|api|access|auth|proxy|change_?me|example|here"
    r"|pass(word|wd)?|pwd?|secret|token|key|(x-)?oauth2?|basic|[-_.]){1,9}\d{0,3}",
    re.I,
)
_SECRET_IDENTIFIER = re.compile(r"\w+(_(?i:token|key|secret|password)|Token|Key|Secret|Password)")


def is_secret_assignment(name: str, value: str) -> bool:
    """Return whether a value is secret. `DB_PASSWORD` always is, and `STRIPE_KEY` unless it looks like words."""
    words = _upper_snake_case(name)
    is_path = _PATH.fullmatch(value) and _looks_like_words(value)
    if is_path or _FLAG_VALUE.fullmatch(value) or _PUBLIC_NAME.search(words):
        return False
    if _SECRET_NAME.search(words):
        return True
    return bool(_POSSIBLY_SECRET_NAME.search(words)) and not _looks_like_words(value)


def _upper_snake_case(name: str) -> str:
    return "_".join(_WORD.findall(name)).upper()


def _looks_like_words(value: str) -> bool:
    """Return True for `created_at`, `addressLine2` or `uploads/2024/a.csv`, and False for random text."""
    words = _WORD.findall(value)
    if not _JOINED_WORDS.fullmatch(value) or _TWO_NUMBERS_IN_A_WORD.search(value):
        return False
    if any(len(word) > _MAX_WORD_LENGTH for word in words) or _HUMAN_PASSWORD.search(value):
        return False
    return (
        value.islower()
        or len(words) <= _MAX_WORDS_IN_SHORT_VALUE
        or len(value) >= _MIN_MEAN_WORD_LENGTH * len(words)
    )


def looks_random(value: str) -> bool:
    return bool(_RANDOM_STRING.fullmatch(value)) and not _looks_like_words(value)


def is_common_value(value: str) -> bool:
    """Return whether the value could occur by chance in code or prose, as a word, identifier or number."""
    has_digits = any(map(str.isdigit, value))
    is_passphrase = len(value.split("-")) >= _MIN_PASSPHRASE_WORDS  # `open-the-door`, but not `lm-studio`.
    if value.isdigit() or (not has_digits and not is_passphrase and _looks_like_words(value)):
        return len(value) <= _MAX_WORD_LENGTH or bool(_SECRET_IDENTIFIER.fullmatch(value))
    return _is_placeholder(value)


def is_substitution(value: str) -> bool:
    """Return whether the value is to be filled in later, such as `${TOKEN}`, `<password>` or `****`."""
    return bool(_SUBSTITUTION.fullmatch(value))


def _is_placeholder(value: str) -> bool:
    """Return whether the value is a substitution or an example, such as `mypassword` or `YOUR_TOKEN`."""
    return is_substitution(value) or bool(_EXAMPLE_VALUE.fullmatch(value))


# By format

# Each pattern starts with a literal, which makes the scan fast. The whole match is masked.
_TOKEN_FORMATS = [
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
_KEY_HEADER = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----")
_MAX_KEY_LENGTH = 20_000
_KEY_BODY = re.compile(r"(?<!\\)[A-Za-z0-9+/=]{16,}")
_KEY_LINES = re.compile(r"""(?:(?:[\s"',+]|\\[rn])*[A-Za-z0-9+/=]{16,})*""")

# This is not a password, as in `http://host:80?to=a@b.org`.
_PORT_AND_QUERY = r"(?:\d+|[%$][A-Z_]+|\$?\{\w+\})[?#,;&]"
_URL_LOGIN = re.compile(
    rf"""://(?P<user>[^/:\s"'`\[?#]*)(?::(?!{_PORT_AND_QUERY})(?P<password>[^/\s"'`]+))?@"""
)
_QUERY_SECRET = re.compile(
    r"[?&;](?i:password|pwd|(?:access_|private_|auth_)?token|api_?key|(?:client_)?secret|sig|accountkey)"
    r"=([\w%+/=.~!*@-]{8,})(?![\w(\[])"
)
_LOGIN_OPTION = re.compile(r"""-(?:u|-user)[ =]["']?[\w.@-]*:([^\s"'`]+)""")  # As in `curl -u me:password`.
# From a keyword in a name to the value that it is given, in code, config files, headers and command lines.
# The value is in a lookahead, since it may contain the next assignment.
_ASSIGNED_VALUE = r"""
    (?P<name_end> [\w.-]{0,40}+ ) (?= (?:\\?["'`])?+ [\])]?+
    (?: \??[:\[ ] [\w &'?!|<>.*\[\]]{0,30} (?=[ ]=\s) )?                 # A type.
    (?: [ \t]*+ (?: => | [:?]?= | :-(?<=\w:-) | <- | \|\| | \?\? | or[ ] | [:>] | </key>\s*<string> )
      | [ ,] (?=[ \t]*+["']) | (?=\s++value) | (?P<no_operator> [ ] (?![`-]|\d\.) | (?=\() ) ) [ \t]*+
    (?: \{? \s*+ "?value"? [ ]?[=:][ ]? )?                               # As in Kubernetes, Terraform and XML.
    (?: [|>][-+]? \r?\n [ ]++                                            # A block of YAML.
      | (?: \s*+ (?:new[ ]|\[\])? [\w.:]{0,40}+                          # A wrapper or a default.
            (?: (?<!env)(?<!environ) [(\[] | [ ](?:\|\||\?\?|or) ) ){0,2}
        \s*+ [a-z@]? \\? (?P<quote> ["']{3} | ["'`] ) )?
    (?:(?:bearer|basic|token)[ ])?
    (?P<value> (?(quote) [^\s"'`\\]{8,4000}+ (?=\\?["'`]|$) | [\w+/=.:~!@#$%^*-]{8,4000}+ (?![(\[{]) ) ) )
"""
_NEXT_LIST_ITEM = re.compile(r"""["'],\s*["'](?P<value>[^\s"'\\]+)(?=["']\s*[,\]])""")
_ASSIGNMENTS = [
    re.compile(keyword + _ASSIGNED_VALUE, re.VERBOSE | re.MULTILINE)
    for keyword in ("secret", "token", "pass", "pwd", "key", "auth", "salt", "credential")
]
_NAME_START = re.compile(r"[\w.-]*\Z")
_MAX_NAME_LENGTH = 60
_MIN_RANDOM_LENGTH = 12
_MIN_RANDOM_KEY_LENGTH = 20  # For a name such as `key`, which is seldom that of a secret.
_WORDS_AND_NUMBER = re.compile(r"([A-Z]?[a-z]{2,}+[-_.@]?)+\d+!?")  # Tests are full of `NewPass@456`.
# An interpolation, an address, a character class, a subscript, or a variable with a sigil.
_CODE = re.compile(
    r"\{[\w$.:{].*\}|[$#]\{|://|%20|@[a-z\d.-]+\.[a-z]{2,}([:/]|$)|\[\w-\w|\[\d+\]|(^|\.)[$@!*#]+[A-Za-z_][\w.]*$"
)


def find_secrets_by_format(text: str) -> Iterator[TextSpan]:
    """Yield the spans of secrets. They may overlap, and none contains a newline."""
    yield from _find_private_keys(text)
    yield from find_url_secrets(text)
    yield from _find_random_assignments(text)
    yield from (match.span(1) for match in _QUERY_SECRET.finditer(text) if _is_literal_value(match[1]))
    yield from (
        match.span(1) for match in _LOGIN_OPTION.finditer(text) if _is_random_secret("pass", match[1])
    )
    for pattern in _TOKEN_FORMATS:
        yield from (match.span() for match in pattern.finditer(text) if _is_token(match))


def _find_random_assignments(text: str) -> Iterator[TextSpan]:
    """Yield the spans of random-looking values that are assigned to a secret's name."""
    lowered = text.encode("ascii", "replace").decode().lower()  # Same offsets, and faster than IGNORECASE.
    for match in (match for pattern in _ASSIGNMENTS for match in pattern.finditer(lowered)):
        name_end = match.end("name_end")
        name = next(_NAME_START.finditer(text, max(name_end - _MAX_NAME_LENGTH, 0), name_end))[0]
        if match["no_operator"] is not None and not _SECRET_NAME.search(_upper_snake_case(name)):
            continue  # `setPassword(…)` and `--token …` take a secret, but `hasKey(…)` does not.
        item: re.Match[str] | None = match
        while item and _is_random_secret(name, text[slice(*item.span("value"))]):
            yield item.span("value")
            item = _NEXT_LIST_ITEM.match(text, item.end("value"))


def _is_random_secret(name: str, value: str) -> bool:
    """A stricter `is_secret_assignment`, for any text. It rejects expressions, translations and `hunter22`."""
    is_code = _CODE.search(value) or _is_placeholder(value)
    if is_code or not value.isascii() or _WORDS_AND_NUMBER.fullmatch(value):
        return False
    mean_word_length = len(value) / max(len(_WORD.findall(value)), 1)
    if value.isalpha():
        is_random = len(value) > _MAX_WORD_LENGTH and mean_word_length < _MIN_MEAN_WORD_LENGTH
    else:
        is_long_enough = len(value) >= _MIN_RANDOM_LENGTH or mean_word_length <= 2
        is_random = is_long_enough and bool(_LETTERS_AND_DIGITS.match(value)) and not _looks_like_words(value)
    if not (is_random and is_secret_assignment(name, value)):
        return False
    words = _upper_snake_case(name)
    return bool(_SECRET_NAME.search(words)) or (len(value) >= _MIN_RANDOM_KEY_LENGTH and words[-3:] != "_ID")


def find_url_secrets(text: str) -> Iterator[TextSpan]:
    """Yield the spans of passwords in URLs, and of tokens used as the user name."""
    for login in _URL_LOGIN.finditer(text):
        if looks_random(login["user"]):
            yield login.span("user")
        password = login["password"] or ""
        repeats_user = password == login["user"]  # Masking the second `shop` in `shop:shop` hides nothing.
        if len(password) >= MIN_PASSWORD_LENGTH and not repeats_user and not _is_placeholder(password):
            yield login.span("password")


def _is_literal_value(value: str) -> bool:
    """Return whether the value is neither a placeholder nor a variable's name, as in `?token=user.token`."""
    is_variable = _looks_like_words(value) and not re.search(r"\d", value)
    return not (is_variable or _is_placeholder(value))


def _is_token(match: re.Match[str]) -> bool:
    before = match.string[max(match.start() - 2, 0) : match.start()]
    inside_word = before[-1:].isalnum() and not before.startswith("\\")  # As in `task-…`, but not `\nsk-…`.
    is_words = re.fullmatch(r"[a-z]{1,15}([_-]+([a-z]{1,15}|\d{1,3}))+", match[0])
    return not (inside_word or is_words)


def _find_private_keys(text: str) -> Iterator[TextSpan]:
    for header in _KEY_HEADER.finditer(text):
        start = header.end()
        end = text.find("-----END", start, start + _MAX_KEY_LENGTH)
        if end < 0 or _KEY_HEADER.search(text, start, end):  # A truncated key ends where its base64 does.
            end = next(_KEY_LINES.finditer(text, start)).end()
        # Code that only mentions the header has no run of base64 after it.
        if re.search(r"[A-Za-z0-9+/]{40}", text[start:end][:300]):
            yield from (line.span() for line in _KEY_BODY.finditer(text, start, end))
