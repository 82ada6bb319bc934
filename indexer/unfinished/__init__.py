"""What an edit leaves undone: uses of what it removed, calls that no longer fit, and code written twice."""
