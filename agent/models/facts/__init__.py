"""What is known of a model before it is asked: its window, its abilities and its price."""
