"""Clients for model servers: two wire formats behind one protocol, and a table of providers."""
