"""Which files of a repository mc works with, and what they contain.

- A *listed* file is one that git would list, unless `.mcignore` excludes it (`listing`).
- A `WorkingTree` caches that list, and refreshes it with a few `stat` calls (`tree`). The `watcher` says where
  to look.
- A listed file is *skipped* if it is binary, too large, generated or a credential file. Any other is decoded
  into masked *sections*: the whole file, or the cells of a notebook (`content`).
- `versions` reads each changed file as it is in a commit and on disk.
"""
