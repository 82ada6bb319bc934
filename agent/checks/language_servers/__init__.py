"""Asks the user's installed language servers which errors the model's edits have caused.

- The *pool* (`pool.py`) keeps one server per language for a session, and starts it on the first edit.
- A *check* (`diagnostics.py`) asks the server about the edited files and their *dependents* twice: with
  their old text and with their new text. Diagnostics that a server publishes unasked are not used, because
  they do not say when they are complete or which errors are old.
- The *baseline* (`baseline.py`) matches the errors of the two versions, so that only new ones are reported.
"""
