"""Ranked search, grep and symbol lookup over a snapshot of the index. Start reading at `search.search`.

- A *query* has a kind: a `symbol` (one word), a `question` (one short line) or a `report` (a bug report or
  another long text). Each kind has its own ranking weights.
- A *retriever* fetches and caches one query's matches from the keyword index, the vectors and the catalog.
- A *signal* is one ranking feature of a file or a chunk, from 0 to about 1. A score is the weighted sum of
  the signals, in log odds. Files are ranked first, then the chunks of the top files.
- A *document* is the text of one file or notebook cell. A *snippet* is a range of its lines.
"""
