"""From a question to ranked passages, packed context or exact matches."""
