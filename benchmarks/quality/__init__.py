"""How good mc's answers are.

- A *case* is a query together with its *targets*, the files or lines that answer it.
- A *hunk* is a range of lines that a real fix changed.
- A *signal* is one feature of the ranking. `fit` learns their weights from what `retrieval` records.
"""
