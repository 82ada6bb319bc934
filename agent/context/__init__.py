"""What the model sees, kept up to date and within its context window.

- The *window* (`window.py`) estimates tokens, and gives each kind of content a budget in bytes.
- *Retrieval* (`retrieval.py`) adds the code that the index finds to the user's request. For a request in
  plain words, a model first writes *search terms* (`search_terms.py`).
- *Shown lines* (`shown_lines.py`) are the lines of files that the model has seen. The *tracker* (`tracker.py`)
  records them, and tells the model when they change. An answer's citations are checked against them.
- *Compaction* (`compaction.py`) drops old results and summarizes old steps when the window is full.
"""
