"""The version of bfcox."""

__version__ = "0.3.0"
