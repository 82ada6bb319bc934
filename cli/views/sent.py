"""A line of the user's, as it stays in the transcript."""

from rich.text import Text

from agent.sizes import clip
from cli.views.plain import inert

_LONGEST = 1200


def sent_line(text: str) -> Text:
    lines = inert(clip(text, _LONGEST)).split("\n")
    return Text.assemble("\n", ("> ", "bold cyan"), ("\n  ".join(lines), "bold"))
