"""Type I error of bfcox decisions in simulated null trials; see simulate_error_rates.py."""
