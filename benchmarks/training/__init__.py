"""Trains the built-in embedding model. `__main__` has the command.

- A *pair* is a description in English and the code that it describes. `pairs` mines them from a clone.
- `licenses` decides which clones may be used.
- `trainer` fits the token table to the pairs.
"""
