"""The evidence within subgroups, and for a difference between them."""
