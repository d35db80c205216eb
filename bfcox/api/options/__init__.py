"""Option declarations. These modules defer heavy imports, so that `--help` is fast."""
