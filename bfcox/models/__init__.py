"""The Bayesian survival models, their fits and their predictions."""
