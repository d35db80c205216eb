"""Utilities for every layer: errors, value parsing, files, results and parallel tasks."""
