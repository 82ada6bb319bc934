"""One module for each ecosystem. Its `find` takes the root and its listed files."""
