"""What each turn changed, recorded around each tool call, and how to take it back."""
