"""The one place where secrets are masked, before text is indexed, sent or logged. Best effort."""

import io
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from indexer.files.text import decode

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
_KEY_BODY = re.compile(r"[A-Za-z0-9+/=]{16,}")
_SECRET_NAME = re.compile(r"SECRET|TOKEN|PASS|PWD|CREDENTIAL|PRIVATE|KEY|AUTH|SALT|DSN|WEBHOOK", re.I)
_PUBLIC_NAME = re.compile(r"(_FILE|_PATH|_DIR|_HOST|_DOMAIN|_USER|_USERNAME|_EMAIL|AUTH\w*_UR[LI])$", re.I)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")

logging.getLogger("dotenv.main").disabled = True  # It reports lines that it cannot parse.


@dataclass(frozen=True)
class Masker:
    values: tuple[str, ...] = ()  # Known secrets, longest first.

    @classmethod
    def of(cls, values: Iterable[str]) -> "Masker":
        lines = {line.strip() for value in values for line in value.splitlines()}
        return cls(tuple(sorted(filter(_is_distinctive, lines), key=lambda value: (-len(value), value))))

    def mask(self, text: str) -> str:
        """The text with the same number of lines, and no secret that can be recognised."""
        if "PRIVATE KEY" in text:
            text = _mask_private_keys(text)
        for value in self.values:
            text = text.replace(value, MASK)
        for pattern in _TOKENS:
            text = pattern.sub(_mask_token, text)
        return text


def env_secrets(files: Iterable[Path]) -> list[str]:
    """The values in `.env` files that their names or their form mark as secret."""
    found = []
    for file in files:
        from dotenv import dotenv_values

        try:
            text = decode(file.read_bytes()).text if file.is_file() else ""
        except OSError:
            continue
        for name, value in dotenv_values(stream=io.StringIO(text), interpolate=False).items():
            found += _URL_PASSWORD.findall(value or "")
            if value and _SECRET_NAME.search(name) and not _PUBLIC_NAME.search(name):
                found.append(value)
    return found


def _is_distinctive(value: str) -> bool:
    """`postgres` or `changeme` would be masked all over ordinary code."""
    plain_word = value.isalpha() and value.islower() and len(value) < 16
    return len(value) >= 8 and not plain_word and not value.startswith(("$", "-----"))


def _mask_token(match: re.Match[str]) -> str:
    before = match.string[max(match.start() - 2, 0) : match.start()]
    inside_word = before[-1:].isalnum() and not before.startswith("\\")  # As in `task-…`, but not `\nsk-…`.
    reads_as_words = re.fullmatch(r"[a-z]{1,15}([_-]+([a-z]{1,15}|\d{1,3}))+", match[0])
    return match[0] if inside_word or reads_as_words else MASK


def _mask_private_keys(text: str) -> str:
    head, *rest = _KEY_HEAD.split(text)
    for opening, after in zip(_KEY_HEAD.findall(text), rest, strict=True):
        body, end, tail = after.partition("-----END")
        # Code that only mentions the header has no run of base64 behind it.
        is_key = re.search(r"[A-Za-z0-9+/]{40}", body[:300])
        head += opening + (_KEY_BODY.sub(MASK, body) if is_key else body) + end + tail
    return head
