"""A text as the model is shown it, and the way back from an edit of that to an edit of the real text."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import accumulate

from agent.errors import ToolError
from agent.workspace.textfile import Splice, apply_splices
from indexer.common.secrets.masking import MASK, Masker, apply_masks


class MaskedText:
    def __init__(self, real: str, masker: Masker) -> None:
        spans = masker.find(real)
        self.real = real
        self.shown = apply_masks(real, spans)
        self._masker = masker
        self._values = [real[start:end] for start, end in spans]
        # How much longer the real text is before each mask, and after the last.
        self._surplus = [0, *accumulate(len(value) - len(MASK) for value in self._values)]
        self._starts = [start - surplus for (start, _), surplus in zip(spans, self._surplus, strict=False)]

    def cuts_mask(self, splice: Splice) -> bool:
        return any(
            bisect_left(self._starts, offset) != bisect_right(self._starts, offset - len(MASK))
            for offset in (splice.start, splice.end)
        )

    def unmask(self, splices: list[Splice]) -> list[Splice]:
        """Splices of the shown text as splices of the real one. A mask that they keep keeps its value."""
        real_splices = list(map(self._unmask, splices))
        if self._values:
            meant = apply_splices(self.shown, splices)
            shown_next = self._masker.mask(apply_splices(self.real, real_splices))
            if any(shown_next.count(value) > meant.count(value) for value in set(self._values)):
                raise ToolError(
                    f"That would uncover the secret behind {MASK}. Keep the name or the URL that it stands in, "
                    "or ask the user to move it."
                )
        return real_splices

    def _unmask(self, splice: Splice) -> Splice:
        first = bisect_left(self._starts, splice.start)
        last = bisect_left(self._starts, splice.end)
        old_pieces = self.shown[splice.start : splice.end].split(MASK)
        new_pieces = splice.replacement.split(MASK)
        values = _kept_values(self._values[first:last], old_pieces, new_pieces)
        replacement = "".join(piece + value for piece, value in zip(new_pieces, [*values, ""], strict=True))
        return Splice(splice.start + self._surplus[first], splice.end + self._surplus[last], replacement)


def _kept_values(values: list[str], old_pieces: list[str], new_pieces: list[str]) -> list[str]:
    """The value of each mask in the new text. The pieces are the text between masks. In doubt, it refuses."""
    if len(new_pieces) > len(old_pieces):
        raise ToolError(f"{MASK} hides a secret. An edit can keep one that it quotes, but cannot add one.")
    by_label = defaultdict(set)
    for piece, value in zip(old_pieces, values, strict=False):
        by_label[_label(piece)].add(value)
    distinct = set(values)
    kept: list[str] = []
    for at, piece in enumerate(new_pieces[:-1]):
        candidates = by_label.get(_label(piece), distinct)
        has_old_neighbour = piece == old_pieces[at] or new_pieces[at + 1] == old_pieces[at + 1]
        if len(candidates) == 1:
            kept.extend(candidates)
        elif (
            len(new_pieces) == len(old_pieces)
            and has_old_neighbour
            and _label(piece) == _label(old_pieces[at])
        ):
            kept.append(values[at])
        else:
            raise ToolError(
                f"It is unclear which secret each {MASK} stands for. Use edit_file on one at a time."
            )
    return kept


def _label(piece: str) -> str:
    """What stands before a mask on its line, such as `TOKEN = "`."""
    return piece.rpartition("\n")[2].strip()
