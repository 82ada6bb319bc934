"""Several agents on one task: the lead delegates, and helpers work side by side and talk by messages."""
