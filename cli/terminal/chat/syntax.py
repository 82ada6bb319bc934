"""What a line of the chat is: a slash command, a shell command, or words for the model."""

import re

COMMAND = re.compile(r"(?P<word>/\w[\w:-]*)(\s+(?P<rest>.*))?", re.S)  # A path such as /etc/hosts is none.
SHELL = re.compile(r"!(?!\[\S)(?P<command>.*)", re.S)  # Nor is `![logo](logo.png)`.


def is_for_model(line: str) -> bool:
    return not (SHELL.fullmatch(line) or COMMAND.fullmatch(line))
