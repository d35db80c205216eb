"""The pages' templates and wording."""
