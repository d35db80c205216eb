"""Tables of text cells, shared by printed results and pages."""
