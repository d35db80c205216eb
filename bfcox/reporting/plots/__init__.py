"""The plots of each result type."""
