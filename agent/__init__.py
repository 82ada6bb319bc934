"""The loop, its context, tools and model clients. It emits events and never prints."""
