"""Keeps the stores equal to the disk."""
