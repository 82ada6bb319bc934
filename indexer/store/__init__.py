"""The catalog, and the keyword index that derives from it."""
