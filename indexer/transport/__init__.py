"""How a client reaches the service: the wire format, and starting and stopping its process."""
