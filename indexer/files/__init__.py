"""Which files belong in the index, and what text they hold."""
