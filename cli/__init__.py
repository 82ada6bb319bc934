"""Everything that people and other programs use to talk to mc.

`run.py` parses a command line into an `Invocation` and runs it. A *command* (`commands/`) is a typer function.
`main.py` first offers a query of the index to the *command server*, which has already imported mc.
A *front end* drives an `Agent` and shows its events: `mc ask`, the interactive `chat/`, or the
ACP server in `servers/`. `render/` turns results and events into terminal output.
"""

import os
import sys
from contextlib import suppress

# `python -m cli`, or a relative or empty entry in PYTHONPATH, would let a repository's files replace modules.
with suppress(FileNotFoundError):  # The current folder was deleted.
    _relative = [entry for entry in os.getenv("PYTHONPATH", "").split(os.pathsep) if not os.path.isabs(entry)]
    _unsafe = set(map(os.path.abspath, ["", *_relative])) - {os.path.dirname(__path__[0])}
    sys.path[:] = [entry for entry in sys.path if entry not in _unsafe]
