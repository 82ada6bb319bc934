"""One module for each group of commands. Each function takes the parsed arguments."""
