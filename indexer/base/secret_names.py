"""Whether a setting is a secret, judged by its name and by how its value reads."""

import re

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


def looks_generated(value: str) -> bool:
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
