"""The version of the estimates file, in its own module so that writing one needs no pandas."""

FORMAT_VERSION = 2
