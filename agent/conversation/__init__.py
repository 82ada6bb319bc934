"""What a conversation holds, in no provider's format, and how it is stored."""
