"""Finding hazard ratios in text."""
