"""`mc lsp`: tab completion and navigation for editors.

`server.py` registers the features with pygls. `Documents` reads the editor's open *buffers*, which may be
unsaved. `Navigator` asks the index, which knows only *saved* files, and maps its lines to those buffers.
"""
