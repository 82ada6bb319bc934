"""Who uses what. Each file's text gives its facts, and a question resolves names across them."""
