"""What a conversation starts by knowing: where the user stands, the layout, git, and how the tests run."""
