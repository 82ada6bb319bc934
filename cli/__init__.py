"""Everything that people and other programs use to talk to mc.

`main.py` parses a command line into an `Invocation` and runs it. A *command* (`commands/`) is a typer
function. A *front end* drives an `Agent` and shows its events: `mc ask`, the interactive `chat/`, or the
ACP server in `servers/`. `render/` turns results and events into terminal output.
"""
