"""Conversations, in a format that is independent of any model provider.

- A *conversation* (`history.py`) is a list of messages, saved as one JSON file (`storage.py`).
- A *message* (`messages.py`) comes from the user, the model or a tool, and is a list of tagged *parts*.
- A *request* is the user's text that starts a turn. *Steering* is text that the user sends during one.
- A *quote* (`quotes.py`) is a run of lines from a file that a part shows to the model.
"""
