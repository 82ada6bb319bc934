"""The one place where secrets are masked, before text is indexed, sent or logged. Best effort."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from indexer.base.errors import raise_if_transient
from indexer.base.secret_names import is_secret_setting
from indexer.base.text import decode

MASK = "[mc:masked]"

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
_SECRET_NAME = re.compile(
    r"(SECRET|TOKEN|PASS(WORD|WD|PHRASE)?|PWD|CREDENTIAL|KEY|SALT|DSN|WEBHOOK)S?(_|\d|$)|(^|_)(AUTH|PAT)$",
    re.I,
)
_PUBLIC_NAME = re.compile(
    r"_(FILE|PATH|DIR|HOST|DOMAIN|USER|EMAIL|NAME|TYPE|HEADER|PREFIX|ALGORITHM|TTL)$|(?<!WEBHOOK)_UR[LI]$",
    re.I,
)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[A-Za-z0-9+=]{24,}")
_KEY_LINES = re.compile(r"""(?:(?:[\s"',+]|\\[rn])*[A-Za-z0-9+/=]{16,})*""")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
_NEVER_SECRET = {"PATH", "HOME", "PWD", "OLDPWD"}  # Whatever a folder is called.


class Secret(NamedTuple):
    value: str
    lead: str = ""  # If given, the value is masked only right after this.


@dataclass(frozen=True)
class Masker:
    secrets: tuple[Secret, ...] = ()  # Longest first.

    @classmethod
    def of(cls, secrets: Iterable[Secret]) -> "Masker":
        lines = {Secret(line.strip(), lead) for value, lead in secrets for line in value.splitlines()}
        distinctive = filter(_is_distinctive, lines)
        return cls(tuple(sorted(distinctive, key=lambda secret: (-len(secret.value), secret))))

    def mask(self, text: str) -> str:
        """The text with the same number of lines, and no secret that can be recognised."""
        if "PRIVATE KEY" in text:
            text = _mask_private_keys(text)
        for value, lead in self.secrets:
            text = text.replace(lead + value, lead + MASK)
        for pattern in _TOKENS:
            text = pattern.sub(_mask_token, text)
        return text


def secret_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that hold a secret, by their name or by their value's form."""
    return {
        name: value
        for name, value in environment.items()
        if name not in _NEVER_SECRET and (is_secret_setting(name, value) or _has_secret_form(value))
    }


def _has_secret_form(value: str) -> bool:
    return Masker().mask(value) != value or bool(_URL_PASSWORD.search(value))


def env_secrets(files: Iterable[Path]) -> list[Secret]:
    """The values in `.env` files that their names or their form mark as secret."""
    return [secret for file in files for secret in _secrets_in(file)]


def _secrets_in(file: Path) -> Iterator[Secret]:
    from dotenv.parser import parse_stream

    try:
        text = decode(file.read_bytes()).text if file.is_file() else ""
    except OSError as error:
        raise_if_transient(error, file)  # Or its secrets would go unmasked.
        return
    for name, value, original, _ in parse_stream(io.StringIO(text)):
        if not (name and value):
            continue
        yield from map(Secret, _URL_PASSWORD.findall(value))
        has_secret_name = _SECRET_NAME.search(name) and not _PUBLIC_NAME.search(name)
        if has_secret_name or _RANDOM.fullmatch(value):
            yield Secret(value)
            # Also as it is spelled there, which covers escapes, and values too plain to mask elsewhere.
            assignment = rf"""(?P<lead>{re.escape(name)}\s*=\s*["']?)(?P<value>.*?)["']?\s*$"""
            if spelled := re.search(assignment, original.string):
                yield Secret(spelled["value"], spelled["lead"])


def _is_distinctive(secret: Secret) -> bool:
    """Whether a value can be masked wherever it stands. `postgres` or `Password` is all over ordinary code."""
    value = secret.value
    if value.startswith(("${", "-----")) or value in MASK:
        return False
    if secret.lead:
        return len(value) >= 5
    has_plain_case = value.islower() or value.istitle() or value.isupper()
    is_plain_word = value.isalpha() and has_plain_case and len(value) < 16
    return len(value) >= 8 and not is_plain_word


def _mask_token(match: re.Match[str]) -> str:
    before = match.string[max(match.start() - 2, 0) : match.start()]
    inside_word = before[-1:].isalnum() and not before.startswith("\\")  # As in `task-…`, but not `\nsk-…`.
    reads_as_words = re.fullmatch(r"[a-z]{1,15}([_-]+([a-z]{1,15}|\d{1,3}))+", match[0])
    return match[0] if inside_word or reads_as_words else MASK


def _mask_private_keys(text: str) -> str:
    masked, *rest = _KEY_HEAD.split(text)
    for opening, after in zip(_KEY_HEAD.findall(text), rest, strict=True):
        body, end, tail = after.partition("-----END")
        if not end or len(body) > _LONGEST_KEY:  # A fragment, which ends where its base64 does.
            length = next(_KEY_LINES.finditer(after)).end()
            body = after[:length]
            end = ""
            tail = after[length:]
        # Code that only mentions the header has no run of base64 behind it.
        if re.search(r"[A-Za-z0-9+/]{40}", body[:300]):
            body = _KEY_BODY.sub(MASK, body)
        masked += opening + body + end + tail
    return masked
