"""The chat's screen: a transcript that scrolls, and under it an input line that stays live."""
