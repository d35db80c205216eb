"""Solving a trial design, and simulating its operating characteristics."""
