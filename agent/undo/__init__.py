"""Record what each turn changes in the files, and revert it on request.

- A `PathChange` takes one path from one `FileState` to another (`changes`). The `Journal` stores each turn's
  changes, and a copy of every content that they refer to (`journal`).
- The `UndoRecorder` writes the journal (`recorder`). It records an edit directly. For a command it compares a
  *snapshot* from before with one from after (`snapshots`), and *attributes* each difference to the
  turn, or marks its origin as unknown (`attribution`).
- Undo and redo both *revert* changes (`revert`), by a three-way merge that keeps later edits (`merge`), if they
  belong to this branch (`branches`). Front ends call them through `commands`.

Undo never removes the only copy of anything, never reverts what someone else is known to have done, and never
skips a turn silently.
"""
