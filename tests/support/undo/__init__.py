"""A seeded simulation of undo among accidents. `python -m benchmarks.undo_rules` runs it at length."""
