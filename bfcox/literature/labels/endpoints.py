"""Classify the endpoint of an estimate from the surrounding text.

The event is searched for in the triple ("hazard ratio for death"), directly after it, and then
backwards through its sentence. "The primary outcome" is resolved by its definition in the abstract.
If the text is ambiguous, the label is "".
"""

import re
from functools import cached_property

from bfcox.literature.extraction.cleaning import clean_text
from bfcox.literature.extraction.notation import SENTENCE_END
from bfcox.literature.labels.context import Context
from bfcox.literature.labels.events import (
    ROLES,
    Event,
    find_event_abbreviations,
    find_events,
    remove_non_outcome_terms,
)

SURVIVAL, PROGRESSION = "overall survival", "progression-like"
CARDIOVASCULAR, OTHER = "cardiovascular composite", "other"

_TRAILING_EVENT = re.compile(
    r"[ )\]]*(?:[,;]? ?P ?[<=>] ?[\d.]+[ )\]]*)?(?:for|(?:\w+ed |\w+er )?risk of) ([^,;()]{3,70})",
    re.I,
)
_DEFINITION = re.compile(
    r"\b(?:primary|main|composite|combined) (?:(?!safety)[\w-]+ ){0,2}?(?:end[ -]?point|outcome)"
    r"(?: measure)?(?: [\w -]{0,30}?(?:was|is)\b| of\b|,| \(|:)(.{5,220})",
    re.I,
)
_END_OF_DEFINITION = re.compile(r";|\bsecondary\b|\boccurred\b", re.I)
_UNLISTED_EVENT = re.compile(
    r"\b(?:(?:risks?|hazards?|incidence|development) (?:of|for)|incident|developing|time to)"
    r" (?!(?:the|an?|this|these|adverse|developing|events?|outcomes?|patients|all-cause|\d+)\b)"
    r"[a-z]",
    re.I,
)
# An unknown abbreviation, or an incomplete name: "all-cause (HR ...) and cancer mortality"
_UNKNOWN_MEASURE = re.compile(
    r"\b[Mm]edian [a-z]{0,2}[A-Z]{2,5}\b"
    r"|(?i:all[ -]cause|\b(?:of|and|with|for|worse|\w+er|improved) overall) ?\("
)
_SHARED_NOUN = re.compile(r"(?i)(?:all[ -]cause|overall|total),? (?:and|or) $")
_UNSPACED_SENTENCE_END = re.compile(
    r"(?<=[\w)]{2})\.(?:; ?)?(?=[A-Z][a-z]+ )"
)  # where sections were joined
_ANOTHER_RESULT = re.compile(r"\b(?:a?HR|RR|OR|(?i:hazard|odds|risk) ratio)\b.{0,20}\d[^)]*\)")
_APPOSITION = re.compile(
    r"(?i)(?: [\w-]+){0,4}(?:,? \(?| was | is |, which was )(?:the|an?|our) (?:\w+[ -])?|, "
)
_CONJUNCTION = re.compile(r"(?i)(?: ?\(\w+\))?,? (?:and|or) (?:[\w-]+ ){0,3}\(?")
_LEADS_TO_EVENT = re.compile(r"(?i)\b(?:predictors? (?:of|for)|predicted|associated with) \w")
_PREDICATE = re.compile(
    r"(?i)(?<!and)(?<!but) (?:(?:w(?:as|ere)|remained) (?:[\w-]+ ){0,3}(?:associated with"
    r"|(?:predictors?|factors?) (?:of|for))|predicted) ([^,;()]{2,70})"
)
_NEW_CLAUSE = re.compile(r"(?i)\b(?:while|whereas|but|although)\b")
# A word such as "relapse" may be a covariate. These patterns show that it is an outcome.
_OUTCOME_NAME = re.compile(
    r"(?i)survival|mortality|die|free|composite|events?\b|\w death|deaths? \w"
    r"|\b(?:m?OS|\w{1,4}FS|TT[PF]|MACC?Es?|[CD]SS)\b"
)
_CUE = (
    r"(?i)\b(?:(?:risks?|rates?|hazards?|ratios?|incidence|occurrence|predictors?|factors?|HRs?"
    r"|observed|differen\w+) (?:of|for|in)|time to|associated with|predicted|incident|fewer"
    r"|reduc\w+|increas\w+|develop\w+|as (?:was|were))"
)
_CUE_BEFORE = re.compile(rf"{_CUE} (?:[\w-]+ ){{0,4}}$")
_CUE_AFTER = re.compile(r"(?i)(?: \w+)? (?:risks?|rates?|occurred|w(?:as|ere) (?!associated))")
_CUED_LIST = re.compile(rf"{_CUE} .*\)[,;]?(?: and| or| but not| as well as)? (?:[\w-]+ ){{0,3}}$")
_LIST_OF_FACTORS = re.compile(r"(?i)(?:factors|predictors)\b.*?(?::|\b(?:were|included)\b)")
_CAUSE_OF_DEATH = re.compile(
    r"(?i)(?:deaths?|mortality|died) (?:from|due to) (?!any|all)|(?:and|or) cancer mortality"
)
_NAMED_COMPOSITE = re.compile(r"(?i)composite (?:[\w-]+ ){0,3}(?:of|comprising)\b|net[ -]clinical")
_HAS_COMPONENTS = re.compile(
    r"(?i)composite|combined|first event|\band (?:all[ -](?:cause )?)?(?:death|mortality)"
)
_UNNAMED_COMPOSITE = re.compile(
    r"composite|combined end|\bmacc?es?\b|(?:adverse|cardiac) events", re.I
)
_CANCER = re.compile(
    r"cancer|carcinom|tumou?r(?! necrosis)|leuka?emi|lymphom|myelom|melanom|sarcom|gliom|blastom"
    r"|metasta|chemothera|sclc|mesotheliom|myelodyspl|malignan|neoplasm|progression-free|\bpfs\b"
)
# In cancer, these may be forms of progression under another name.
_LIKE_PROGRESSION = re.compile(r"(?i)recurren|relaps|progress|metastas[ie]s|(?<!heart )failure")
_RESPONSE = re.compile(r"(?i)duration of (?:\w+ ){0,2}(?:respon|OR\b)|response duration|\bDoR\b")


class EndpointClassifier:
    """Labels the estimates of one abstract."""

    def __init__(self, title: str, abstract: str) -> None:
        self._title, self._abstract = title, abstract

    def classify_triple(self, context: Context) -> str:
        """Return the endpoint label of the triple in `context`, or "" if it is ambiguous."""
        *earlier, before = _UNSPACED_SENTENCE_END.split(context.before)
        previous = earlier[-1] if earlier else context.previous
        context = Context(*map(self._expand_abbreviations, (previous, before, *context[2:])))
        trailing_event = _TRAILING_EVENT.match(context.after)
        for text in (context.within, trailing_event[1] if trailing_event else ""):
            if events := find_events(remove_non_outcome_terms(text)):
                return self._label_last_event(events, text)
        before = remove_non_outcome_terms(context.before)
        if not (events := find_events(before)):
            return self._label_unnamed_event(context)
        label = self._label_last_event(events, before)
        suffix, predicted = before[events[-1].end :], self._find_predicate_labels(context.after)
        is_ambiguous = (
            self._has_two_endpoints(events, before, context.after)
            or self._is_possible_covariate(events, before)
            or (predicted and self._label_event(events[-1]) not in predicted)
            or _SHARED_NOUN.search(before, 0, events[-1].start)
            or _UNLISTED_EVENT.search(suffix)
            or _ANOTHER_RESULT.search(suffix)
            or (events[-1].kinds == {"disease"} and _CAUSE_OF_DEATH.search("".join(context[1:])))
        )
        return "" if is_ambiguous else label

    def classify_outcome(self, name: str, description: str) -> str:
        """Label a registry's outcome by its name or, if that is vague, by its description."""
        if self._is_about_cancer and _RESPONSE.search(name):
            return ""  # it ends with progression, but only responders count
        for text in (name, description):
            if (label := self._label_definition(text, name)) is not None:
                return label
            if not re.search(r"(?i)composite|primary|end[ -]?point|outcome", name):
                return OTHER
        return ""

    def _label_last_event(self, events: list[Event], text: str) -> str:
        """Label the last event. A role takes the adjacent event or, if primary, its definition."""
        *earlier, last = events
        if last.kinds <= ROLES:
            gap = text[earlier[-1].end : last.start] if earlier else ""
            if not _APPOSITION.fullmatch(gap) or earlier[-1].kinds <= ROLES:
                return self._primary_label if last.kinds == {"primary"} else ""
            last = earlier[-1]
        result_ends = [match.end() for match in _ANOTHER_RESULT.finditer(text, 0, last.start)]
        return self._label_event(
            last, _NAMED_COMPOSITE.search(text, max(result_ends, default=0)) is not None
        )

    def _has_two_endpoints(self, events: list[Event], before: str, after: str) -> bool:
        """Whether either of two endpoints could be meant, as in "PFS and OS (HR ...)"."""
        if "respectively" not in after.lower():
            events = events[-2:]
            if len(events) < 2 or not _CONJUNCTION.fullmatch(
                before, events[0].end, events[1].start
            ):
                return False
        elif re.search(r"(?i), and (?:\w+ )?$", before[: events[-1].start]):
            return True  # the list's other events are not in the vocabulary
        return len(self._label_events(events)) > 1

    def _is_possible_covariate(self, events: list[Event], before: str) -> bool:
        """Whether the last event may be a covariate: "survival fell after a relapse (HR ...)"."""
        last = events[-1]
        prefix, name = before[: last.start], before[last.start : last.end]
        is_outcome = (
            last.kinds & ROLES
            or last.component_count > 1
            or _OUTCOME_NAME.search(name)
            or _CUE_BEFORE.search(prefix, events[-2].end if len(events) > 1 else 0)
            or _CUE_AFTER.match(before, last.end)
            or (_CUED_LIST.search(prefix) and not _LIST_OF_FACTORS.search(prefix))
        )
        if is_outcome:
            return False
        if self._label_event(last) == OTHER:
            return self._abstract_labels != {OTHER}
        return len(self._label_events(events)) > 1 or "metastas" in name.lower()

    def _find_predicate_labels(self, after: str) -> set[str]:
        """Return the labels in the predicate `after` the triple.

        In "relapse (HR ...) was associated with death", the event is death, not relapse.
        """
        predicate = _PREDICATE.search(_NEW_CLAUSE.split(after)[0])
        return self._find_labels_and_roles(predicate[1]) if predicate else set()

    def _label_unnamed_event(self, context: Context) -> str:
        """Label a triple whose sentence names no known event before it, from the other text."""
        prefix = context.before + context.within
        if _UNKNOWN_MEASURE.search(prefix):
            return ""
        following_labels = self._find_outcome_labels(context.after)
        could_be_composite = _UNNAMED_COMPOSITE.search(self._text)
        if _UNLISTED_EVENT.search(prefix):
            removed_labels = self._label_events(find_events(context.before)) - {
                OTHER
            }  # event terms that were removed
            could_be_progression = self._is_about_cancer and _LIKE_PROGRESSION.search(self._text)
            is_ambiguous = (
                following_labels - {OTHER}
                or removed_labels
                or could_be_composite
                or could_be_progression
            )
            return "" if is_ambiguous else OTHER
        abstract_labels = self._abstract_labels
        if abstract_labels <= {OTHER}:
            is_vague = re.search(r"(?i)prognos|\bevents\b|end[ -]?point", self._text)
            return "" if is_vague or could_be_composite or self._is_about_cancer else OTHER
        if following_labels and _LEADS_TO_EVENT.search(context.before):
            return ""  # the event was named earlier, and is not the following one
        nearby_labels = following_labels or self._find_outcome_labels(context.previous)
        if nearby_labels == {"primary"}:
            return self._primary_label
        is_unambiguous = len(nearby_labels) == 1 and (
            nearby_labels == abstract_labels or context.before.lower() == "the "
        )
        return nearby_labels.pop() if is_unambiguous and not nearby_labels & ROLES else ""

    def _expand_abbreviations(self, text: str) -> str:
        expansions = self._abbreviations
        if not expansions:
            return text
        return re.sub(r"[\w-]+", lambda word: expansions.get(word[0], word[0]), text)

    @cached_property
    def _text(self) -> str:
        return clean_text(self._abstract).text

    @cached_property
    def _abstract_labels(self) -> set[str]:
        return self._find_labels_and_roles(self._text)

    @cached_property
    def _abbreviations(self) -> dict[str, str]:
        return find_event_abbreviations(self._text)

    @cached_property
    def _is_about_cancer(self) -> bool:
        return bool(_CANCER.search(f"{self._title} {self._abstract}".lower()))

    @cached_property
    def _has_free_survival(self) -> bool:
        """Whether "event-free" or the like occurs: it may denote a composite or a cancer."""
        return bool(re.search(r"(?i)(?:event|disease)[ -]free|\b[DR]FS\b", self._abstract))

    @cached_property
    def _primary_label(self) -> str:
        for definition in _DEFINITION.finditer(self._text):
            text = _END_OF_DEFINITION.split(SENTENCE_END.split(definition[1])[0])[0]
            heading = self._text[definition.start() : definition.start(1)]
            if (
                label := self._label_definition(self._expand_abbreviations(text), heading)
            ) is not None:
                return label
        return ""

    def _label_definition(self, text: str, heading: str) -> str | None:
        """Label the endpoint that `text` defines: "" if ambiguous, None if it names no event."""
        events = find_events(remove_non_outcome_terms(text), is_composite=True)
        has_components = bool(_HAS_COMPONENTS.search(f"{heading} {text}"))
        labels = {self._label_event(event, has_components) for event in events} - ROLES
        if not labels:
            return None
        return labels.pop() if len(labels) == 1 else ""

    def _find_outcome_labels(self, text: str) -> set[str]:
        return self._find_labels_and_roles(remove_non_outcome_terms(text))

    def _find_labels_and_roles(self, text: str) -> set[str]:
        return set(map(self._label_event, find_events(text)))

    def _label_events(self, events: list[Event]) -> set[str]:
        return set(map(self._label_event, events)) - ROLES

    def _label_event(self, event: Event, is_composite: bool = False) -> str:
        """Return a label, a role, or "" if ambiguous. `is_composite`: the text calls it one."""
        kinds = event.kinds - ROLES - {"unlisted"}
        if not kinds:
            return max(event.kinds)
        has_unknown_components = is_composite or "unlisted" in event.kinds
        if kinds == {"death"}:
            return "" if has_unknown_components else SURVIVAL
        if kinds == {"death", "circulatory_death"} and event.component_count > 1:
            return ""  # one includes the other, so these are two endpoints
        if "progression" in kinds:
            if self._is_about_cancer:
                return PROGRESSION if kinds <= {"progression", "death"} else ""
            return OTHER if kinds == {"progression"} and not self._has_free_survival else ""
        is_circulatory = bool(kinds & {"circulatory", "circulatory_death"})
        if kinds & {"composite", "disease"} or (is_circulatory and event.component_count > 1):
            return "" if "other" in kinds else CARDIOVASCULAR
        if kinds == {"death", "admission"} or (is_circulatory and has_unknown_components):
            return ""
        return OTHER
