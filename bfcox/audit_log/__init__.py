"""The append-only audit log of a trial's interim analyses."""
