"""Other programs' tools."""
