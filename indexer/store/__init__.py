"""The catalog, the keyword index that derives from it, and what git's history says of each file."""
