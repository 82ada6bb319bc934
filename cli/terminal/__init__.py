"""The agent at a terminal: one question, or a chat."""
