"""Labels of an estimate: its endpoint, comparison, trial and topics."""
