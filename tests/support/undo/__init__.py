"""A seeded simulation of undo among accidents. `python -m benchmarks.quality.undo` runs it at length."""
