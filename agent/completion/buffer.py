"""An editor's text, as it stands on both sides of the cursor."""

import re
from dataclasses import dataclass, replace

from indexer.common.file_types import detect_language
from indexer.common.secrets.masking import MIN_SECRET_LENGTH, Masker, apply_masks

_PAIRED = re.compile(r"""[)\]}"'`]*""")  # What an editor adds behind the cursor as its opener is typed.


@dataclass(frozen=True)
class Buffer:
    path: str  # As the editor has it. An untitled buffer has a made-up name, with its language's extension.
    before: str
    after: str
    is_untitled: bool = False

    @property
    def language(self) -> str:
        return detect_language(self.path, self.before)

    def typed_since(self, earlier: "Buffer") -> str | None:
        """What was typed at the cursor, or None if anything else has changed."""
        if (
            self.path == earlier.path
            and self.before.startswith(earlier.before)
            and self.after.endswith(earlier.after)
        ):
            typed = self.before.removeprefix(earlier.before)
            added = self.after.removesuffix(earlier.after)
            if not added or (typed and _PAIRED.fullmatch(added)):
                return typed
        return None

    def masked(self, masker: Masker) -> "Buffer | None":
        """None if the cursor is in a secret. The text is searched whole, as neither half of one has its form."""
        cursor = len(self.before)
        spans = masker.find(self.before + self.after)
        if any(start < cursor <= end for start, end in spans) or self._is_typing_secret(masker):
            return None
        behind = [(start - cursor, end - cursor) for start, end in spans if start >= cursor]
        before = apply_masks(self.before, [(start, end) for start, end in spans if end < cursor])
        return replace(self, before=before, after=apply_masks(self.after, behind))

    def _is_typing_secret(self, masker: Masker) -> bool:
        """Whether the cursor stands behind the first part of a known secret."""
        for value in (secret.value for secret in masker.secrets if not secret.lead):
            start = self.before.rfind(value[:MIN_SECRET_LENGTH], -len(value))
            if start >= 0 and value.startswith(self.before[start:]):
                return True
        return False
