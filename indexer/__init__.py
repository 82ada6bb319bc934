"""The code index: it turns a repository's files into ranked passages and references.

- The *service* is the one background process that owns a repository's index (`service/`).
- A *client* sends it a *request* and gets a typed result (`client.py`, `protocol.py`).
- A *chunk* is a piece of a file, cut along its syntax tree. It is the unit of search.
- A *source* is anything else that can be searched, such as dependencies or commits (`sources/`).
"""

__version__ = "0.2.0"
