"""Whether a setting is a secret, judged by its name and by how its value reads."""

import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_LONGEST_WORD = 15
_FEW_WORDS = 3
_SHORTEST_MEAN_WORD = 3  # Random text changes between digits, capitals and small letters sooner than this.
_JOINED_WORDS = re.compile(r"[\w\s./:,{}#*~-]*")
_TWO_NUMBERS_IN_A_WORD = re.compile(r"\d[A-Za-z]+\d+[A-Za-z]|[A-Za-z]\d+[A-Za-z]+\d\d|\d\d[A-Za-z]+\d\d")

# These are matched against a name's words, in capitals and joined by `_`.
_SURELY_SECRET = re.compile(
    r"""
    ( SECRET | TOKEN | PASS_?(WORD|WD|PHRASE) | SMTP_?PASS | (^|_)(PASS|PAT|AUTH|SALT|CREDENTIALS?) | _PWD?
    | (API|ACCESS|SECRET|PRIVATE|MASTER|ADMIN|APP|AUTH|ACCOUNT|CLIENT|LICENSE|SIGNING|ENCRYPTION)_?KEY
    )
    (_(\d+|BASE|DATA|OLD|NEW|LOCAL|DEV|TEST|STAGING|LIVE|PROD|PRODUCTION))*$
    """,
    re.VERBOSE,
)
_PERHAPS_SECRET = re.compile(r"(SECRET|TOKEN|PASSWORD|PASSWD|CREDENTIAL|KEY|SALT|DSN|WEBHOOK)S?(_|$)")
_PUBLIC = re.compile(
    r"_(FILE|PATH|DIR|HOST|DOMAIN|USER|EMAIL|NAME|TYPE|HEADER|PREFIX|ALGORITHM|TTL)$|(?<!WEBHOOK)_UR[LI]$"
    r"|(^|_)(PUBLIC|PUBLISHABLE|SORT|PARTITION|CACHE|GPG)_KEY|^GIT_CONFIG_KEY_"
)
_SWITCH = re.compile(r"|true|false|yes|no|on|off|none|null|\d{1,3}", re.I)
_PATH = re.compile(r"(~|\.{0,2})/.*")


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
    if any(len(word) > _LONGEST_WORD for word in words):
        return False
    return len(words) <= _FEW_WORDS or len(value) >= _SHORTEST_MEAN_WORD * len(words)
