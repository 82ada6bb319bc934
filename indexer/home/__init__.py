"""Kept for the clients of version 0.1 that are still running after an upgrade."""
