"""A line of the user's, as it stays in the transcript."""

from rich.text import Text

from agent.sizes import truncate_middle
from cli.views.plain import inert

_LONGEST = 1200


def sent_line(text: str) -> Text:
    lines = inert(truncate_middle(text, _LONGEST)).split("\n")
    return Text.assemble("\n", ("> ", "bold cyan"), ("\n  ".join(lines), "bold"))
