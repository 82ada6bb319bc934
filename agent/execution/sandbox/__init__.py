"""The operating system's sandbox, in which `--auto` runs commands."""
