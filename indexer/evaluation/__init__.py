"""Measures retrieval on a repository's own history, with no labelling."""
