"""The text of each result."""
