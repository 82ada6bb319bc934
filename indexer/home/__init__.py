"""What mc keeps for the user: folders, settings and the list of roots."""
