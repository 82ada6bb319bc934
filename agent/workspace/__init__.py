"""The repository's files, as the agent's tools may read and change them.

- A *workspace* (`workspace.py`) is one repository. Its `Files` resolves paths, and refuses those outside the
  root and those of credential files.
- A *view* (`files.py`) is one version of a file as the model sees it: decoded, with secrets masked, and split
  into *cells* of lines. A notebook has cells from 1. Any other file has only cell 0.
- A *splice* (`textfile.py`) replaces one span of text. An edit is found as splices of the masked text
  (`matching.py`), mapped to the real text (`masked_text.py`), and applied so that all other bytes are kept.
"""
