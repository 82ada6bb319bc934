"""What mc adds to typer: more spellings, examples in the help, completion and shared options."""
