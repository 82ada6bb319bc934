"""Code that the index, the agent and the command line all use. It imports nothing else from mc.

- A *root* is the top folder of a repository (`roots`). Paths are relative to it and use `/` (`paths`, `globs`).
- mc writes only to its own config, cache and data *folders*, never into a repository (`folders`, `settings`).
- A `McError` is shown to the user as one line. A *transient* error says nothing about the data (`errors`).
- `secrets` keeps credentials out of indexes and prompts. `git` is the only way that mc runs git.

Every command imports some of these modules, so they import slow libraries inside functions.
"""
