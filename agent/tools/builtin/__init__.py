"""mc's own tools, listed in `agent.tools.toolset.BUILTIN_TOOLS`.

- `search.py`: search_code, find_symbol, grep and find_references, which ask the index.
- `read.py`: read_file and list_directory.
- `write.py`: write_file and edit_file, which plan an edit for the executor to apply.
- `shell.py`: execute_command and manage_job.
- `remember.py` and `update_plan.py`: saved notes, and the checklist that the user sees.
"""
