"""The one place where secrets are masked, before text is indexed, sent or logged. Best effort."""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from indexer.base.errors import raise_if_transient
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


class Secret(NamedTuple):
    value: str
    lead: str = ""  # If given, the value is masked only right after this.


@dataclass(frozen=True)
class Masker:
    secrets: tuple[Secret, ...] = ()  # Longest first.

    @classmethod
    def of(cls, secrets: Iterable[Secret]) -> "Masker":
        lines = {Secret(line.strip(), lead) for value, lead in secrets for line in value.splitlines()}
        return cls(tuple(sorted(filter(_is_distinctive, lines), key=lambda item: (-len(item.value), item))))

    def mask(self, text: str) -> str:
        """The text with the same number of lines, and no secret that can be recognised."""
        if "PRIVATE KEY" in text:
            text = _mask_private_keys(text)
        for value, lead in self.secrets:
            text = text.replace(lead + value, lead + MASK)
        for pattern in _TOKENS:
            text = pattern.sub(_mask_token, text)
        return text


def env_secrets(files: Iterable[Path]) -> list[Secret]:
    """The values in `.env` files that their names or their form mark as secret."""
    found: list[Secret] = []
    for file in files:
        from dotenv.parser import parse_stream

        try:
            text = decode(file.read_bytes()).text if file.is_file() else ""
        except OSError as error:
            raise_if_transient(error, file)  # Or its secrets would go unmasked.
            continue
        for name, value, original, _ in parse_stream(io.StringIO(text)):
            if not (name and value):
                continue
            found += map(Secret, _URL_PASSWORD.findall(value))
            if (_SECRET_NAME.search(name) and not _PUBLIC_NAME.search(name)) or _RANDOM.fullmatch(value):
                found.append(Secret(value))
                # Also as it is spelled there, which covers escapes, and values too plain to mask elsewhere.
                if spelled := re.search(
                    rf"""({re.escape(name)}\s*=\s*["']?)(.*?)["']?\s*$""", original.string
                ):
                    found.append(Secret(spelled[2], spelled[1]))
    return found


def _is_distinctive(secret: Secret) -> bool:
    """`postgres` or `Password` would be masked all over ordinary code."""
    value = secret.value
    plain_word = (
        value.isalpha() and (value.islower() or value.istitle() or value.isupper()) and len(value) < 16
    )
    telling = len(value) >= 5 if secret.lead else len(value) >= 8 and not plain_word
    return telling and not value.startswith(("${", "-----")) and value not in MASK


def _mask_token(match: re.Match[str]) -> str:
    before = match.string[max(match.start() - 2, 0) : match.start()]
    inside_word = before[-1:].isalnum() and not before.startswith("\\")  # As in `task-…`, but not `\nsk-…`.
    reads_as_words = re.fullmatch(r"[a-z]{1,15}([_-]+([a-z]{1,15}|\d{1,3}))+", match[0])
    return match[0] if inside_word or reads_as_words else MASK


def _mask_private_keys(text: str) -> str:
    head, *rest = _KEY_HEAD.split(text)
    for opening, after in zip(_KEY_HEAD.findall(text), rest, strict=True):
        body, end, tail = after.partition("-----END")
        if not end or len(body) > 20_000:  # A fragment, which ends where its base64 does.
            length = next(_KEY_LINES.finditer(after)).end()
            body, end, tail = after[:length], "", after[length:]
        # Code that only mentions the header has no run of base64 behind it.
        is_key = re.search(r"[A-Za-z0-9+/]{40}", body[:300])
        head += opening + (_KEY_BODY.sub(MASK, body) if is_key else body) + end + tail
    return head
