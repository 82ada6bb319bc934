"""Tab completion: from a buffer and its cursor to a suggestion."""
