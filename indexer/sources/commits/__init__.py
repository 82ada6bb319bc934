"""A repository's commits, as one text file each."""
