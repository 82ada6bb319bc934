"""The tools that the model can call, and the executor that runs them.

- A *tool* (`base.py`) declares its arguments and its effect, such as reading, editing or running a command.
  mc's own tools are in `builtin/`.
- A *toolset* (`toolset.py`) is the fixed list of tools that one conversation offers.
- The *executor* (`executor.py`) runs every call. It asks for approval, records changes for undo, masks
  secrets and truncates the result, so that no tool can forget to.
- A *query* (`queries.py`) defines a tool that only asks the index. The agent and `mc mcp` share these.
"""
