"""Read-only access to git repositories.

A repository is not trusted, so `process` runs git with every program that its config names disabled. All other
modules go through it:

- `objects` reads *blobs* (file contents) and *trees* (the files of one commit).
- `history` reads *commits*: their messages, changed files and patches.
- `status` compares the *work tree* (the files on disk) with the index or with a commit.

A failed read raises `GitError`, so it is never mistaken for an empty result. Only the `try_` functions do not.
"""
