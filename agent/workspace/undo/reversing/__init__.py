"""Taking a turn's changes out of the files, and leaving everyone else's in."""
