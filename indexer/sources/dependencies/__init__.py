"""The `dependencies` source: a project's installed packages. They are found by reading files; none is run.

- An *ecosystem* (Python, Node, Go or Cargo) finds the installed packages.
- A package's *distance* is 0 if the project requires it, 1 if such a package requires it, and so on.
- The *cache* has a copy of each searched package, named by a *key*. All repositories share it and its index.
- A *selection* is the packages that one request searches, because indexing them all would take minutes.
"""
