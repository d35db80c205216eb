"""Journals and their subfields."""
