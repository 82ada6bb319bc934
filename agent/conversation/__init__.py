"""What the model has been told, kept true, within its window, and saved."""
