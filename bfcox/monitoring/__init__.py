"""Looks, stopping rules and plans."""
