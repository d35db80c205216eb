"""Posteriors with nuisance parameters: Laplace approximations, and samplers built on them."""
