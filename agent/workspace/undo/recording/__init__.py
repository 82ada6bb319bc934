"""What a command did: a snapshot before it, another after it, and whose the differences are."""
