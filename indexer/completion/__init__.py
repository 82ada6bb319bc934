"""The index's part of tab completion.

- A *buffer* is the unsaved text of a file in an editor, split at the *cursor*.
- The *likely calls* are the definitions in other files that the code at the cursor may call next. Their
  signatures go into the model's prompt.
- A *suggestion* is the model's reply. It is trimmed to the syntax node that it completes.

*Facts*, *uses* and *symbols* are terms of `indexer.graph`.
"""
