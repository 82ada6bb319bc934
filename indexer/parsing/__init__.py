"""Turns the text of a file into what the index stores, using tree-sitter.

- A *definition* is a named function, type, module, value or heading, with its range of lines.
- A *chunk* is a run of lines, cut along the syntax tree. It is the unit that search ranks.
- A *card* is the short summary of a chunk that is embedded in place of its code.
- An *injection* is code of another language inside a file, such as the script of a Vue component.

Each language is described by a query in `queries/`. Parsing runs in worker processes, because a grammar can
loop forever and cannot be interrupted.
"""
