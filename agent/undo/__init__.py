"""What each turn changed, recorded around each tool call, and how to take it back.

It has three doors: `recorder` writes the record, `restore` acts on it, and `upkeep` checks or deletes it.
Start with `changes`, which has the words that all the rest use. docs/undo.md gives the three rules.
"""
