"""What tab completion needs of the graph: the definitions that a cursor is likely to call."""
