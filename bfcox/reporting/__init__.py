"""All wording and drawing: text, tables, plots and pages. No analysis runs here."""
