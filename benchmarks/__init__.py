"""Measurements of mc. Each script runs as `python -m benchmarks.FOLDER.NAME`; see docs/benchmarks.md."""
