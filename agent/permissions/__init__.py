"""Decides whether a tool call may go ahead.

- A tool's *effect* (`effects.py`) is the kind of thing that it does, such as reading, editing or running a
  command. A call whose effect needs approval becomes a *proposal*, which is what the user is shown.
- The *policy* (`policy.py`) approves a proposal because of the *mode* (`modes.py`), the sandbox or an earlier
  *grant* ("always allow"). Otherwise it asks the user.
- Shell commands are parsed (`parser.py`), then matched against an *allowlist* of prefixes (`allowlist.py`) and
  checked for *risk* (`risk.py`). A high-risk command needs approval in every mode, unless `--allow-risky`.
- A *reader* (`readers.py`) is a command such as `ls` or `git log`. It runs unasked, in a read-only sandbox.
- *Trust* (`trust.py`) is the user's permission for a repository's own config to start programs.
"""
