"""`mc chat`: a conversation at the terminal."""
