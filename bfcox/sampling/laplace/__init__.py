"""Quadratic expansions of a posterior in its nuisance parameters."""
