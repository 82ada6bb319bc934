"""From the text of a file to chunks, definitions, search terms and cards."""
