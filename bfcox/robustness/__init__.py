"""Sensitivity of a conclusion to the prior, the effect's shape, subgroups and censoring."""
