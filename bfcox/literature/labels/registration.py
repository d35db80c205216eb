"""Trial registration numbers."""

import re

# In order of priority: a trial in several registries is identified by its number in the first.
_REGISTRIES = {
    "NCT": r"NCT[ #:-]{0,2}(0\d{7})",
    "ISRCTN": r"ISRCTN[ #:,-]{0,3}(?:number[ :,]{1,2})?(\d{8})",
    "ACTRN": r"ACTRN[ #:]{0,2}(\d{14})",
    "UMIN": r"UMIN ?(\d{9})",
    "jRCT": r"jRCT(s\d{9}|\d{10})",
    "ChiCTR": r"ChiCTR ?(\d{10}|-[A-Z]{3}-\d{8})",
    "DRKS": r"DRKS ?(\d{8})",
    "CTRI/": r"CTRI/(\d{4}/\d{2,3}/\d{6})",
    "NTR": r"NTR ?(\d{3,4})",
    "EudraCT ": r"Eudra ?CT\D{0,20}(20\d\d-\d{6}-\d\d)",
}
_PATTERNS = {prefix: re.compile(rf"{number}(?!\d)") for prefix, number in _REGISTRIES.items()}


def find_registry_id(text: str) -> str:
    """Return the trial's registration number; several are separated by semicolons."""
    for prefix, pattern in _PATTERNS.items():
        if numbers := pattern.findall(text):
            return "; ".join(prefix + number for number in sorted(set(numbers)))
    return ""
