"""What the model can call, and the one executor that runs the calls."""
