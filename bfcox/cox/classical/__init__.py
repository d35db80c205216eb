"""Kaplan-Meier curves, the log-rank test and the maximum-likelihood Cox model."""
