"""Find the clinical events in a text, each alone or as a composite."""

import re
from typing import NamedTuple

_CIRCULATION = r"(?:cardiovascular|cardiac|coronary|vascular|cerebrovascular|CVD?|ischa?emic)"
_ACRONYM = r"(?: \(\w+\))?"
_ORIGIN = r"(?:the )?(?:day|time|baseline|diagnosis|randomi|enrol|index|start|first|initiation)"
_ENDPOINT = r"[ -](?:end[ -]?points?|outcomes?)"
# The first pattern that matches at a position sets the kind, so longer phrases come first.
_TERMS = {
    "symptom": r"(?:pain|symptom(?:atic)?|disability) (?:progression|relapse)",
    "progression": r"(?:\w+-)?(?:progress(?:ion|ive)|disease|event|relapse|recurrence"
    r"|metastas[ie]s|failure|leuka?emia)[ -]free(?:[ -]survival)?|cancer-free interval"
    r"|(?-i:[a-zA-Z]{0,2}(?:PFS2?|DFS|RFS|EFS|MFS|FFS)|TTP|TTF)"
    r"|progression|(?:progressive|recurrent) disease|recurrences?|relapses?"
    r"|(?<=for )(?:an )?event or death|(?:distant|brain) metastas[ie]s"
    r"|(?:treatment|clinical|PSA\)?) failure"
    r"|(?:loc(?:o|al)[ -]?regional|local|distant|biochemical) (?:control|failure)",
    "circulatory_death": rf"(?<!non-)(?:{_CIRCULATION}|sudden|CHD)(?: disease)?{_ACRONYM}"
    r"(?:[ -]related| cardiac)? (?:deaths?|mortality)"
    rf"|(?:deaths?|mortality) (?:from|due to) {_CIRCULATION}(?: diseases?{_ACRONYM})?"
    rf"|(?<!non-)(?<!or )fatal {_CIRCULATION}",
    "composite": rf"(?<!non-){_CIRCULATION}(?: disease)?{_ACRONYM} (?:events?|outcomes?)"
    r"|(?-i:MACC?E[sS]?)",
    "disease": r"(?<!non-)(?:cardiovascular disease|(?-i:(?:AS)?CVD))",
    "other": r"(?:[\w-]+[ -](?:specific|related|free)|cancer|non-?relapse|graft|non-?cardi\w+"
    r"|non-?CVD?|respiratory|allograft|implant|technique|tooth|renal|kidney)"
    r" (?:survival|mortality|deaths?)|(?-i:B?CSS|DSS|NRM|P?CSM|[A-Z]{3,} (?:mortality|death))"
    r"|(?:(?:deaths?|mortality|dying|died?) (?:occurred |risk )?(?:from|due to|related to"
    r"|as a result of|caused by|attribut\w+ to)|(?:dying|died?) of)"
    rf" (?!any|all|overall|\d|{_ORIGIN})\w+"
    r"|(?:primary |composite )+(?:kidney|renal|bleeding)|(?:renal|kidney)(?= or cardi| composite)"
    r"|bleeding|ha?emorrhage|fractures?|dementia|infections?|deterioration|discontinuation"
    r"|exacerbations?|toxicity|serious adverse events?|remission|recovery|discharge|suicide"
    r"|graft (?:loss|failure)|(?:renal|kidney) (?:outcomes?|failure|events?)|dialysis"
    r"|end-stage|(?-i:ES[KR]D|GVHD|eGFR)|intubation|mechanical ventilation|disability",
    "death": r"(?-i:m?OS)|survivals?|mortality|deaths?|died|dying|die|life ?span|longevity",
    "circulatory": r"myocardial infarctions?|reinfarction|strokes?|heart failure|(?-i:MI|H?HF)"
    r"|revasculari[sz]ation|systemic embol\w+|unstable angina|stent thrombosis|cardiac arrest"
    rf"|{_CIRCULATION}{_ACRONYM} (?:re-?)?hospitali[sz]ations?",
    "admission": r"(?:re-?)?hospitali[sz]\w+|(?:re-?)?admissions?",
    "secondary": rf"(?:secondary|(?:primary |composite )*safety)(?: [\w-]+){{0,2}}?{_ENDPOINT}",
    "primary": rf"(?:primary|composite|combined)(?: [\w-]+){{0,2}}?{_ENDPOINT}",
}
_TERM = re.compile(
    r"(?=\w)"  # a lookahead, for speed
    rf"\b(?:{'|'.join(f'(?P<{kind}>{pattern})' for kind, pattern in _TERMS.items())})(?!\w)",
    re.I,
)
ROLES = frozenset({"primary", "secondary"})  # these name an endpoint, but not its event
# The text between two components of one composite: "death, nonfatal stroke, or ..."
_COMPONENT_SEPARATOR = re.compile(
    r"(?: ?\(\w+\))?(?: (?:from|of|due to) (?:any|all) causes?| causes| for)?"
    r"(?P<link>,? (?:and/)?or |, (?!and )|/|,? and )(?:[\w-]+ ){0,3}"
    r"|(?: for)? \(?(?:(?!was|were|with|in )[\w-]+ )?",
    re.I,
)
_MORE_COMPONENTS = re.compile(
    r"(?i)(?: (?:from any )?causes?)?(?:, [\w -]{3,40}(?:\([^()]{0,150}\))?){0,4},? (?:and/)?or |/"
)
_NOT_THE_EVENT = re.compile(
    r"\b(?:adjust\w+|controll\w+|accounting) for [^;]{0,200}?(?=, \w+(?: \w+){0,5} (?:was|were|had"
    r"|remained)\b|[;(]|$)"
    r"|\b(?:patients|those|participants|(?:wo)?men|adults|history|prior|previous|pre-?existing)"
    r"(?: with| without| of| free of)? (?:[\w-]+ )?(?:heart failure|stroke|myocardial infarction"
    r"|HF|MI|CVD|cardiovascular disease)\b(?: hospitali\w+)?"
    r"|survival (?:analys[ie]s|models?|curves?)"
    r"|\b(?:after|following|post|since|before|prior to|at)[ -](?:\w+ )?(?:discharge|admission"
    r"|hospitali\w+|relapse|recurrence|progression|remission|infection|MI|myocardial infarction"
    r"|stroke|dialysis|fracture|revasculari\w+|cardiac arrest)s?\b(?![ -]free)"
    r"|\b(?:receiving|undergoing|without) revasculari[sz]ation"
    r"|\b(?:programmed(?: cell)?|cell|brain|leading to)[ -]death"
    r"|\d+ (?:deaths|died),|\d deaths per\b|(?:prognostic|risk) factors(?::| were| included).*",
    re.I,
)
_ABBREVIATION = re.compile(r"\(([a-z]{0,2}[A-Z][\w-]{0,5}[A-Z])s?\)")
_OF_ANY_CAUSE = re.compile(r"(?i)(?:overall|all[ -]cause) (?:survival|mortality|death)$")
_MAX_NAME_LENGTH = 60


class Event(NamedTuple):
    """One event or a composite, with its span. The kind "unlisted" is an unknown component."""

    kinds: frozenset[str]
    component_count: int
    start: int
    end: int


def find_events(text: str, is_composite: bool = False) -> list[Event]:
    """Return the events in `text`, in order.

    Terms joined by "or" form one event. Terms joined by "and" or commas do so only if
    `is_composite` is set or the text names a composite.
    """
    is_composite = is_composite or bool(re.search(r"(?i)composite|combined", text))
    events: list[Event] = []
    for term in _TERM.finditer(text):
        kinds = frozenset([str(term.lastgroup)])
        separator = (
            _COMPONENT_SEPARATOR.fullmatch(text, events[-1].end, term.start()) if events else None
        )
        link = (separator["link"] or "").lower() if separator else ""
        is_list = link == ", " and " or " in text[term.end() : term.end() + 120].lower()
        is_disjunction = "or " in link or link == "/"
        # "PFS or OS" are two endpoints, unlike "progression or death".
        is_separate_endpoint = term[0].lower().endswith(("os", "fs", "survival"))
        if separator and not link and events[-1].kinds <= kinds | ROLES:
            is_separate_endpoint = (
                False  # the previous term's abbreviation, or "primary endpoint (OS"
            )
        if _has_unlisted_component(text, term, bool(separator)) and not is_separate_endpoint:
            kinds |= {"unlisted"}
        is_bracketed = text[term.start() - 1 : term.end() + 1] == f"({term[0]})"
        end = term.end() + 1 if is_bracketed else term.end()
        if (
            separator
            and not is_separate_endpoint
            and (not link or is_disjunction or is_list or is_composite)
        ):
            last = events.pop()
            component_count = last.component_count + (bool(link) and not last.kinds <= ROLES)
            events.append(Event(last.kinds | kinds, component_count, last.start, end))
        else:
            events.append(Event(kinds, 1, term.start(), end))
    return events


def remove_non_outcome_terms(text: str) -> str:
    """Remove the event terms that describe an adjustment, a population or a method."""
    return _NOT_THE_EVENT.sub(" ", text)


def find_event_abbreviations(text: str) -> dict[str, str]:
    """Map the abbreviations that `text` defines to events, such as LR to "local recurrence".

    Abbreviations of diseases are omitted, since they mostly name a study's population.
    """
    expansions = {}
    for abbreviation in _ABBREVIATION.finditer(text):
        name = text[max(abbreviation.start() - _MAX_NAME_LENGTH, 0) : abbreviation.start()].rstrip()
        last = next((term for term in _TERM.finditer(name) if term.end() == len(name)), None)
        if last is None or _TERM.fullmatch(abbreviation[1]):
            continue
        is_outcome = last.lastgroup in ("progression", "composite", "circulatory_death")
        if is_outcome or _OF_ANY_CAUSE.search(name):
            expansions[abbreviation[1]] = last[0]
    return expansions


def _has_unlisted_component(text: str, term: re.Match[str], is_joined: bool) -> bool:
    """Whether "or" joins `term` to a possibly unknown event, as in "transplantation or death"."""
    if term.lastgroup not in ("death", "circulatory", "circulatory_death"):
        return False
    prefix = text[: term.start()].lower()
    follows_or = not is_joined and prefix.endswith((" or ", "/or "))
    return follows_or or bool(_MORE_COMPONENTS.match(text, term.end()))
