"""Commands, rendering and prompts."""
