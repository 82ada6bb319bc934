"""What the model is told: kept true, and within its window."""
