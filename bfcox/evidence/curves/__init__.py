"""The likelihood of the log hazard ratio, from each kind of evidence."""
