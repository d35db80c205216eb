"""The public functions, their options, and the resolution of options into specs."""
