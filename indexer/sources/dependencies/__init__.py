"""The packages that a project has installed. They are found by reading files, and none of their code runs."""
