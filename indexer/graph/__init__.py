"""The reference graph: which code uses which definition.

- A file's *facts* are its scopes, its bindings of names and its uses of names. They are extracted from that
  file alone, and stored.
- A *declaration* is one binding of a name. A *symbol* is a declaration that is also a definition, unlike a
  local variable or an import.
- The *resolver* follows scopes, imports and types from a use to the declarations that it can mean. Edges
  depend on many files, so they are resolved for each query and never stored.
- A *family* is a group of languages whose code can use each other's definitions, such as Java and Kotlin.
- A reference is *certain* if it resolves to that symbol alone, and otherwise only possible.

`references.py`, `impact.py` and `edit_checks.py` answer the service's requests with a `Graph`.
"""
