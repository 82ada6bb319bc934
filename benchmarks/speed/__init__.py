"""How much time and memory mc takes.

- Commands are timed as whole processes. A *warm* command finds its service running and its index current.
- A *marker* is a unique word that is saved into a file, to time how soon a search finds it.
"""
