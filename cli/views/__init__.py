"""What the user sees at a terminal, and the plain text that a pipe gets."""
