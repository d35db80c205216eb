"""Conversion of a user's table to a validated survival table."""
