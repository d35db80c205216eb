"""The names of the nine subfields of Linde et al. (2025), which are also names of priors."""

SCIMAGO_CATEGORIES = {
    "anesthesiology and pain medicine": "anesthesiology",
    "cardiology and cardiovascular medicine": "cardiology",
    "gastroenterology": "gastroenterology",
    "hematology": "hematology",
    "immunology and allergy": "immunology",
    "neurology (clinical)": "neurology",
    "oncology": "oncology",
    "psychiatry and mental health": "psychiatry",
    "pulmonary and respiratory medicine": "pulmonary",
}
SUBFIELDS = tuple(SCIMAGO_CATEGORIES.values())

_ALIASES = SCIMAGO_CATEGORIES | {
    "anaesthesiology": "anesthesiology",
    "haematology": "hematology",
    "pulmonology": "pulmonary",
    "respiratory": "pulmonary",
}


def normalise_subfield(text: str) -> str:
    """Map an alias of a subfield to its short name, and any other `text` to lower case."""
    name = " ".join(text.casefold().split()).removesuffix(".")
    return _ALIASES.get(name.replace("_", " ").replace("-", " ").replace("&", "and"), name)
