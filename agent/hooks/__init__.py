"""Runs the user's and the repository's hooks, in Claude Code's format.

- A *hook* (`config.py`) is a shell command that runs at an *event*, such as `PreToolUse`. Its *matcher* chooses
  the tools that it runs for.
- It reads JSON, in which a tool call has Claude Code's names (`calls.py`). Its exit status and output give a
  *result*, which may block the action, decide on its approval or add context for the model.
- The *runner* (`runner.py`) starts the hooks of an event one after another, and records their changes for undo.
"""
