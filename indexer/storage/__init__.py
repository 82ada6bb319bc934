"""What the index stores about a repository's files, and how it is kept current.

- The *catalog* is a SQLite database of files, their text, chunks and definitions.
- The *keyword index* is derived from the catalog, and scores chunks and files by BM25. A change is
  *unflushed* until tantivy has committed it.
- The *updater* is the only writer of both. It brings them in line with the disk.
- A *snapshot* is a read-only view of both at one moment. Every request runs on one.
"""
