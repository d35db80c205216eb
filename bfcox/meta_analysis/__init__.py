"""Several trials, or several subgroups, whose log hazard ratios share a distribution."""
