"""What the model can call. A tool is a function, and its docstring is what the model reads."""
