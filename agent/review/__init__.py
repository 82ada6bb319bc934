"""Code review, for `mc review` and `/review`.

- The *diff* (`diff.py`) is the uncommitted change, or the work since a base commit.
- A *part* (`parts.py`) is as much of the diff as fits in one request. It is sent with the callers and tests
  that it affects (`request.py`).
- The *reviewer* (`run.py`) runs one read-only turn for each part.
- A *finding* (`findings.py`) is a defect that the model reports. Its location is verified like a citation.
"""
