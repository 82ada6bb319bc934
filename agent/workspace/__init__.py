"""The working tree under guard: paths, secrets, edits and undo."""
