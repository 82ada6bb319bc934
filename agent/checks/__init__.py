"""Checks of the model's work, whose findings go back to the model within the same turn.

- An *edit check* (`report.py`) looks at the files that a turn has edited. The index finds *unfinished* edits,
  such as a renamed function whose callers still use the old name, and *language servers* find new errors.
- The *runner* (`runner.py`) runs the edit checks after each step, and again before the turn ends.
- The *user's check* is the `--check` command. It runs after the model's answer, if files have changed.
- The *repeat detector* (`repeats.py`) warns and then stops a model that keeps making the same call.
"""
