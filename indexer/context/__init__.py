"""From ranked code to the context for one request: what the task needs, within a budget."""
