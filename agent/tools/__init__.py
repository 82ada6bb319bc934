"""The tools that the model can call. `agent/executor.py` runs them.

- A *tool* (`base.py`) declares its arguments and its effect, such as reading, editing or running a command.
  mc's own tools are in `builtin/`.
- A *toolset* (`toolset.py`) is the fixed list of tools that one conversation offers.
- A *query* (`queries.py`) defines a tool that only asks the index. The agent and `mc mcp` share these.
"""
