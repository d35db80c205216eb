"""Forecasts, conditional power and predictive probability for a running trial."""
