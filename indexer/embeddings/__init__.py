"""Vector search.

- A *card* is the short text that is embedded for a chunk: its path, names and first words.
- A *model* turns cards and queries into vectors. The default one is the table in `builtin/`.
- The *vector index* keeps one vector for each card in the catalog, and finds those nearest to a query.
- Its *backlog* is the cards that still need a vector, and the vectors whose cards are gone.
- The *embedding worker* is the child process that holds the model, the vector cache and Chroma.
"""
