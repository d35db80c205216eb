"""Group-sequential boundaries, error spending and the stopping rule."""
