"""The analyses of a monitoring committee's open and closed reports."""
