"""Risk sets and the partial likelihood."""
