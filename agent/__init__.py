"""The loop, with its context, models and tools. It is async, emits events and never prints."""
