"""The `mc` commands, and the typer app in `app.py` that parses them.

A *command* is a typed function. Its docstring is its help, and it may return an exit status. *Options* that
several commands share are annotations in `options.py`. Every run and every Tab imports all the command
modules, so a command imports anything slow inside its function. `run_agent.py` holds the bodies of the
commands that need the agent.
"""
