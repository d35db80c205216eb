"""Bridge sampling."""
