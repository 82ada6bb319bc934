"""Find the code that handles a URL, without running any. Start reading at `finder.find_routes`.

- A *declaration* is a route, or a prefix for other declarations: a *group* around them, or a *mount* that names them.
- A *pattern* is a declaration's path, with placeholders such as `{id}`.
- A *reference* is the name of a handler, or of what a mount includes. It is resolved by the words that it shares
  with a file's path, so it works alike in every language.

Frameworks are data: `queries/` has the syntax of declarations, and `frameworks.toml` their conventions. Files are
parsed when a query has a URL, so a build does no work for routes.
"""
