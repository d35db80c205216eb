"""Extraction of screened estimates from exports of abstracts and registry records."""
