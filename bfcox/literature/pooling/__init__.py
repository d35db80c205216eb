"""Pooling of published estimates into priors."""
