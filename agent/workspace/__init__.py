"""The working tree under guard: paths, edits, approvals, processes and undo."""
