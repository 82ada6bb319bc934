"""Files to chunks to catalog, keywords and vectors to ranked passages, behind one service a repository."""

__version__ = "0.1.0"
