"""Inline completion for editors.

- A *buffer* (`buffer.py`) is an editor's text, split at the cursor. Only files that the index lists are sent
  to a model, and only with their secrets masked.
- The *context* (`context.py`) is the text around the cursor, with the signatures that it is likely to call.
- The *completer* (`completer.py`) asks a fill-in-the-middle model, and trims its reply to a *suggestion*.
"""
