"""Maps an edit of masked text, which is what the model sees, to an edit of the real text."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import accumulate

from agent.errors import ToolError
from agent.workspace.textfile import Splice, apply_splices
from indexer.common.secrets.masking import MASK, Masker, apply_masks


class MaskedText:
    def __init__(self, unmasked: str, masker: Masker) -> None:
        spans = masker.find(unmasked)
        self.unmasked = unmasked
        self.masked = apply_masks(unmasked, spans)
        self._masker = masker
        self._secrets = [unmasked[start:end] for start, end in spans]
        # What to add to a masked offset to get the unmasked one: before each mask, and after the last.
        self._shifts = [0, *accumulate(len(secret) - len(MASK) for secret in self._secrets)]
        self._mask_starts = [start - shift for (start, _), shift in zip(spans, self._shifts, strict=False)]

    def splits_mask(self, splice: Splice) -> bool:
        """Return whether the splice starts or ends inside a mask."""
        return any(
            bisect_left(self._mask_starts, offset) != bisect_right(self._mask_starts, offset - len(MASK))
            for offset in (splice.start, splice.end)
        )

    def unmask(self, splices: list[Splice]) -> list[Splice]:
        """Convert splices of the masked text to splices of the real text. Each kept mask keeps its secret."""
        real_splices = list(map(self._unmask_splice, splices))
        if self._secrets:
            intended = apply_splices(self.masked, splices)
            remasked = self._masker.mask(apply_splices(self.unmasked, real_splices))
            if any(remasked.count(secret) > intended.count(secret) for secret in set(self._secrets)):
                raise ToolError(
                    f"That would expose the secret behind {MASK}. Keep the name or URL around it, "
                    "or ask the user to move it."
                )
        return real_splices

    def _unmask_splice(self, splice: Splice) -> Splice:
        first = bisect_left(self._mask_starts, splice.start)
        last = bisect_left(self._mask_starts, splice.end)
        old_pieces = self.masked[splice.start : splice.end].split(MASK)
        new_pieces = splice.replacement.split(MASK)
        secrets = _assign_secrets(self._secrets[first:last], old_pieces, new_pieces)
        replacement = "".join(
            piece + secret for piece, secret in zip(new_pieces, [*secrets, ""], strict=True)
        )
        return Splice(splice.start + self._shifts[first], splice.end + self._shifts[last], replacement)


def _assign_secrets(secrets: list[str], old_pieces: list[str], new_pieces: list[str]) -> list[str]:
    """Return the secret for each mask in the new text, or raise if ambiguous. Pieces lie between masks."""
    if len(new_pieces) > len(old_pieces):
        raise ToolError(f"{MASK} hides a secret. An edit can keep one that it quotes, but cannot add one.")
    by_prefix = defaultdict(set)
    for piece, secret in zip(old_pieces, secrets, strict=False):
        by_prefix[_line_prefix(piece)].add(secret)
    distinct = set(secrets)
    assigned: list[str] = []
    for i, piece in enumerate(new_pieces[:-1]):
        candidates = by_prefix.get(_line_prefix(piece), distinct)
        is_in_place = (
            len(new_pieces) == len(old_pieces)
            and (piece == old_pieces[i] or new_pieces[i + 1] == old_pieces[i + 1])
            and _line_prefix(piece) == _line_prefix(old_pieces[i])
        )
        if len(candidates) == 1:
            assigned.extend(candidates)
        elif is_in_place:
            assigned.append(secrets[i])
        else:
            raise ToolError(f"It is unclear which secret each {MASK} hides. Use edit_file on one at a time.")
    return assigned


def _line_prefix(piece: str) -> str:
    """Return the text before a mask on its line, such as `TOKEN = "`."""
    return piece.rpartition("\n")[2].strip()
