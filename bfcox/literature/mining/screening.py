"""The search query and the validity rules of Linde et al. (2025)."""

import math
import re

from bfcox.base.normal import MIN_CONFIDENCE_PERCENT
from bfcox.literature.extraction.cleaning import clean_text
from bfcox.literature.extraction.ratios import Triple, iter_triples

SYMMETRY_TOLERANCE = 0.02  # of the log width, for values rounded twice or truncated

# AHR and SHR are as often a receptor or a rat, so they count only before a value.
_HAZARD_RATIO = re.compile(
    r"hazards?[ -]?ratio|\bhrs?\b"
    r"|(?-i:\b[a-z]{0,5}HRs?(?![A-Z])|\b[AS]HR[ =:,]{0,3}\d{1,2}\.\d)",
    re.I,
)
_LETTERS_HR = re.compile(r"hrs?(?![a-z])")
_OTHER_NAME = re.compile(r"relative\s+(?:hazard|risk)|risk\s+ratio|hazards?\s+(?:rate|risk|of|for)")
_COX = re.compile(r"\bcox\b", re.I)


def matches_query(abstract: str, require_cox: bool = True) -> bool:
    """Apply the paper's query, ``("hazard ratio" OR hr) AND cox``, in any letter case.

    A hazard ratio that is read under another name, such as "relative hazard", counts too.
    """
    lowered = abstract.lower()  # substring tests reject most abstracts far faster than a pattern
    if require_cox and not ("cox" in lowered and _COX.search(abstract)):
        return False
    could_be_named = "hazard" in lowered or "HR" in abstract or _LETTERS_HR.search(lowered)
    if could_be_named and (
        _HAZARD_RATIO.search(abstract) or _HAZARD_RATIO.search(clean_text(abstract).text)
    ):
        return True
    has_other_name = _OTHER_NAME.search(lowered) or ("cox" in lowered and "RR" in abstract)
    return bool(has_other_name) and any(iter_triples(abstract))


def find_exclusion_reason(triple: Triple, assume_level: float | None = None) -> str | None:
    """Return the first of the paper's rules that the triple breaks, or None if it is valid."""
    level = assume_level if triple.level is None else triple.level
    if level is None:
        return "level not stated"
    hr, lower, upper = triple.hr, triple.lower, triple.upper
    if not MIN_CONFIDENCE_PERCENT <= level < 100:
        return "level out of range"
    if min(hr, lower, upper) <= 0:
        return "not positive"
    if hr in (lower, upper):
        return "estimate equals a bound"
    if not lower < hr < upper:
        return "estimate outside its interval"
    if not _is_log_symmetric(hr, lower, upper, triple.decimals):
        return "not log-symmetric"
    return None


def _is_log_symmetric(
    hr: float, lower: float, upper: float, decimals: tuple[int, int, int]
) -> bool:
    """Whether HR = sqrt(L U) can hold for values that round to the printed ones.

    `decimals` has the printed precision of each value. A further factor of (U /
    L)^SYMMETRY_TOLERANCE is allowed.
    """
    hr_error, lower_error, upper_error = (0.5 * 10.0**-decimal_count for decimal_count in decimals)
    minimum = math.sqrt((lower - lower_error) * (upper - upper_error))
    maximum = math.sqrt((lower + lower_error) * (upper + upper_error))
    tolerance = (upper / lower) ** SYMMETRY_TOLERANCE
    return minimum / tolerance <= hr + hr_error and hr - hr_error <= maximum * tolerance
