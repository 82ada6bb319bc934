"""Asks the language servers that the user has installed which errors an edit has caused."""
