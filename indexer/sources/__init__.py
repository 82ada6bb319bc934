"""What can be searched besides the repository. Each source is a folder with an ordinary index, and a scope."""
