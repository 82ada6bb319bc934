"""From the text of a file to the facts that the reference graph is resolved from."""
