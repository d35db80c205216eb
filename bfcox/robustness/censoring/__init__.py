"""Sensitivity to informative censoring of the patients lost to follow-up."""
