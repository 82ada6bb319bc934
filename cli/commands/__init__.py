"""One module for each group of commands.

A command is a typed function. Its docstring is its help, and it may return an exit status. Every run and
every Tab imports all of these modules, so what is slow to import is imported inside the function.
"""
