"""What a model is shown: the buffer around the cursor, and definitions from other files."""

from collections.abc import Sequence

from agent.completion.buffer import Buffer
from agent.models.infill import Gap
from agent.sizes import byte_size
from indexer.api import FindLikelyCalls, Signatures

# In bytes. The whole is within 2,000 tokens, unless the code takes a token for every 2.6 or fewer.
_WHOLE = 5200
_DEFINITIONS = 3000
_SUFFIX = 600

_COMMENT_MARKS = {
    "#": "python ruby bash fish elixir perl r julia nix yaml toml cmake make dockerfile hcl gdscript",
    "--": "lua haskell sql elm ada",
    ";": "clojure commonlisp elisp fennel racket scheme",
    "%": "erlang latex",
    "//": "c cpp cuda csharp go rust java kotlin scala swift php javascript typescript tsx vue svelte astro zig dart",
}
_COMMENTS = {language: mark for mark, languages in _COMMENT_MARKS.items() for language in languages.split()}


def question_for(buffer: Buffer) -> FindLikelyCalls:
    return FindLikelyCalls(buffer.path, buffer.before, buffer.after, _DEFINITIONS)


def gap_for(buffer: Buffer, definitions: Sequence[Signatures]) -> Gap:
    """The likeliest file comes last, nearest to the cursor. The buffer gets the room that the others leave."""
    others = tuple((file["path"], file["text"]) for file in reversed(definitions))
    comment = _COMMENTS.get(buffer.language, "")
    suffix = _head(buffer.after, _SUFFIX)
    room = _WHOLE - byte_size(Gap(buffer.path, "", "", others, comment).prompt + suffix)
    return Gap(buffer.path, _tail(buffer.before, room), suffix, others, comment)


def _head(text: str, size: int) -> str:
    """Whole lines, unless the first alone is too long."""
    kept = text[:size].encode()[:size].decode(errors="ignore")
    return kept if kept == text else kept[: kept.rfind("\n") + 1] or kept


def _tail(text: str, size: int) -> str:
    size = max(size, _SUFFIX)
    kept = text[-size:].encode()[-size:].decode(errors="ignore")
    return kept if kept == text else kept.partition("\n")[2] or kept
