"""Classify from the text whether an estimate compares the arms of a randomised trial."""

import re
from collections.abc import Iterable

from bfcox.literature.extraction.cleaning import clean_text
from bfcox.literature.labels.context import Context

_NOT_RANDOM = re.compile(r"\b(?:non|not|un|quasi|pseudo)[ -]{0,3}random\w*", re.I)
_RANDOMISED = r"randomi[sz]ed"
_TRIAL = rf"{_RANDOMISED}[\w ,/()-]{{0,90}}?\b(?:trial|study)\b"
_TRIAL_IN_TITLE = re.compile(rf"{_RANDOMISED}\b(?![\w ,-]{{0,40}}(?:trials|studies))", re.I)
_ALLOCATION = re.compile(
    r"randomly (?:\S{1,20} ){0,2}(?:assigned|allocated|divided|separated)"
    r"|(?:assigned|allocated) (?:randomly|at random)|random (?:assignment|allocation)"
    r"|(?:underwent|after|at|from|since) randomi[sz]ation"
    r"|\b(?:were|was|we|and|patients|participants|women|men|prospective,?) (?:\w{1,20}ly |then )?"
    rf"{_RANDOMISED}(?! (?:controlled |clinical )?(?:trials|studies))"
    rf"|\b(?:trial|study|investigators)\)? {_RANDOMISED}|{_RANDOMISED} (?:\d|in a \d|to\b)"
    r"|\b(?:this|our|conducted|performed|did|was|is|design:?) (?:[\w,/-]{1,20} ){0,8}"
    rf"{_TRIAL}(?! (?:is|are|would|should|will) )",
    re.I,
)
_REVIEW = re.compile(r"meta-?\s?analy|systematic(?:ally)? (?:review|search)|pooled analysis", re.I)
_OTHER_DESIGN = re.compile(
    r"mendelian randomi|target trial|emulat|propensity"
    r"|(?:retrospective|observational) (?:cohort|study)\b"
    r"|randomly [\w ,()=:-]{0,70}(?:training|derivation|validation)",
    re.I,
)
# A phase III trial that compares treatments is randomised, whether or not it says so.
_PHASE_THREE = r"phase[ -](?:III|3)[ab]?\b[\w ,/()-]{0,60}?\b(?:trial|study)\b"
_COMPARES = r"\b(?:compar(?:ed|ing|es|ison)|versus|vs|placebo)\b"
_PHASE_THREE_TITLE = re.compile(
    rf"{_PHASE_THREE}.{{0,200}}{_COMPARES}|{_COMPARES}.{{0,200}}{_PHASE_THREE}", re.I
)
_PHASE_THREE_REPORT = re.compile(
    rf"\b(?:this|our|the|conducted|performed|did|was) (?:[\w,/()-]{{1,20}} ){{0,6}}{_PHASE_THREE}"
    rf"(?! (?:is|would|should|will) )[^.]{{0,200}}{_COMPARES}",
    re.I,
)
_SINGLE_ARM = re.compile(r"single[ -](?:arm|group)|historical|external control|real-world", re.I)

_PROGNOSTIC = re.compile(
    r"\bpredict(?:ed|s|ors?|ive of)\b|\bprognostic\b|\brisk factors?\b"
    r"|\b(?:high|low|elevat|increas|decreas|baseline|older|positive|negative)\w{0,3} "
    r"(?:[\w-]{1,20} ){0,3}(?:expression|levels?|concentrations?|counts?|scores?|age)\b"
    r"[^.;]{0,80}\b(?:associated|correlated)\b",
    re.I,
)
_ASSOCIATION = re.compile(
    r"\bindependent(?:ly)? (?!review|central|radiolog|assess|data|commit)|\bmultivaria|\bcorrelat"
    r"|\bper (?:[\w.%/-]{1,12} ){0,3}(?:increase|decrease|increment|SD|unit)"
    r"|(?:quart|tert|quint)iles?"
    r"|\b(?:patients|those|women|men|participants) (?:with|without|who)\b[^;]{0,90}"
    r"\b(?:had|have|showed|experienced|were (?:at|more|less))\b"
    r"|\b(?:than|with|to|versus|vs\.?) (?:in |for )?(?:those|patients) (?:with|without|who)\b",
    re.I,
)
_ASSOCIATED = re.compile(r"\bassociat|\bimpact\b|\brelated to\b", re.I)
_SECONDARY_TITLE = re.compile(
    r"prognos|predict|associat|risk factor|marker|relation|\bimpact of|post[ -]?hoc|insights? from"
    r"|(?:secondary|exploratory|ancillary|retrospective) (?:analys|study)|cohort|sub-?study",
    re.I,
)
_ARMS = re.compile(r"\b(?:arms?|placebo|assigned|allocated|randomi[sz]ed|benefit)\b", re.I)
_WITHIN_AN_ARM = re.compile(
    r"\b(?:in|within) (?:both|each|either) (?:\w+ )?(?:arm|group)|\b(?:was|were) prognostic", re.I
)
_GROUPS = re.compile(r"\b(?:groups?|versus|vs?|than|compared|drug|treatment|\w*therapy)\b", re.I)


def is_randomised_trial(title: str, abstract: str, publication_types: Iterable[str] = ()) -> bool:
    """Whether a paper reports one randomised trial, by `publication_types` or else its text."""
    type_text, title = clean_text(" ".join(publication_types)).text, clean_text(title).text
    if _REVIEW.search(type_text) or _REVIEW.search(title):
        return False
    if any(_TRIAL_IN_TITLE.search(_NOT_RANDOM.sub("", field)) for field in (type_text, title)):
        return True
    lowered = f"{title} {abstract}".lower()
    if _NOT_RANDOM.search(title) or not ("random" in lowered or "phase" in lowered):
        return False
    text, negation_count = _NOT_RANDOM.subn("", f"{title}. {clean_text(abstract).text}")
    is_trial = _ALLOCATION.search(text) or (
        (_PHASE_THREE_TITLE.search(title) or _PHASE_THREE_REPORT.search(text))
        and not (negation_count or _SINGLE_ARM.search(text))
    )
    return bool(is_trial) and not (_REVIEW.search(text) or _OTHER_DESIGN.search(text))


def is_arm_comparison(title: str, context: Context) -> bool:
    """Whether a triple in a trial report compares the arms, not a marker or a covariate."""
    prefix = context.before + context.within
    sentence = prefix + context.after
    if _ARMS.search(prefix) and not _WITHIN_AN_ARM.search(prefix):
        return True
    if _PROGNOSTIC.search(sentence) or _ASSOCIATION.search(prefix):
        return False
    if _SECONDARY_TITLE.search(title):
        return bool(_ARMS.search(sentence))
    return not _ASSOCIATED.search(prefix) or bool(
        _GROUPS.search(sentence) or _ARMS.search(sentence)
    )
