"""One module for each ecosystem. Its `find_packages` takes the root and the paths of the project's files."""
