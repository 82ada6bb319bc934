"""Undo data on disk: the journal, its records and its migrations."""
