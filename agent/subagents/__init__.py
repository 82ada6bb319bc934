"""Several agents that work on one task at the same time. The user and the model know them as helpers.

- The *lead* is the turn that calls the `delegate` tool (`delegate.py`). It waits for all reports.
- A *subagent* is one more turn, in its own conversation. Those of one call form a *team* (`team.py`).
- Each file has at most one *owner* (`ownership.py`), the only subagent that may change it.
  Outside the sandbox, an *audit* (`audit.py`) finds the commands that break that rule.
- Subagents send each other messages over a *message bus* (`messaging.py`). A message resumes an idle subagent.
"""
