"""Regular expressions for the notations of a hazard ratio and its interval.

The patterns match text from `cleaning.clean_text`, in which every bracket is round and every dash a
hyphen. Each repetition has an upper bound, so a match attempt at one position takes bounded time
and a search is linear in the length of the text.
"""

import re


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


# Names of the estimate

_HAZARD_WORDS = (
    r"[a-z]{0,15}?h[ae]r?[zs]{1,2}ar?d(?:s|ous|'s)?[ -]?"
    r"(?:rates?[ -]|risks? )?(?:ration?s?|radios?)"
    r"|relative hazards?|hazards? (?:rates?|risks?)"
)
# "The hazard of death was 0.8 (95% CI": a ratio, unless it is called a rate or has a unit.
_HAZARD_OF = (
    r"(?<!cumulative )(?<!baseline )(?<!annual )(?<!yearly )(?<!monthly )(?<!daily )(?<!year )"
    r"(?<!absolute )hazards? (?:of|for)"
    r"(?=(?:(?!hazard)[^.;()]){1,150} (?:was|were|is) \d{0,2}\.\d{1,4}"
    r"(?:[ -]?(?:times|fold)\b|[ ,;(]{1,3}(?:\d\d|CI)(?![^)]{0,40}\)? ?(?:per\b|/ ?[a-z]))))"
)
_PREFIX = r"(?:adj|adjusted|A|S|SD|CS|(?-i:[a-z]{1,5}))"
_SUBSCRIPT = r"(?-i:(?:[sS]|ADJ|ADJUSTED|OS|PFS|DFS)?(?![A-Z])|(?=[A-Z][a-z]{2}|Q\d))"
_ABBREVIATION = rf"(?<![a-z]){_PREFIX}?(?-i:HR){_SUBSCRIPT}|\bH\.R\b\.?"
# These usually mean something else (WHR, HRT, hr), so they count only directly before a value.
_AMBIGUOUS_NAME = (
    r"(?<![a-z])(?:(?-i:(?![FRW]HR)[A-Z]{1,4}HRs?|HR(?!Q[Oo]?L)[A-Z][\w-]{2,15})"
    r"|[as]?hr(?= ?[=:])|(?:(?<=\()|(?<=[,;] ))[as]?hr\b)"
)
_SECOND_NAME = (
    rf"[ ,;(]{{1,3}}(?:{_ABBREVIATION}|{_AMBIGUOUS_NAME})"
    r"| ?\((?-i:a?[OR]R)\)|(?: ?\(| or )relative risks?"
)
_NAME_LOOKAHEAD = (
    r"(?<![a-z])(?=[a-z]{0,15}?h(?:[r.]|[ae]r?[zs])|relative)"  # a lookahead, for speed
)
HAZARD_NAME = _compile_pattern(
    rf"{_NAME_LOOKAHEAD}(?:(?P<words>{_HAZARD_WORDS}|{_HAZARD_OF})(?:{_SECOND_NAME})?"
    rf"|(?:{_ABBREVIATION})(?: ?\((?:{_HAZARD_WORDS})\))?|(?P<doubtful>{_AMBIGUOUS_NAME}))"
)

# A Cox model's estimate is often called a relative risk.
RELATIVE_RISK = _compile_pattern(
    r"\b(?:(?:relative risk|risk ratio)s?(?:[ ,;(]{1,3}(?-i:a?RRs?)\b)?"
    r"|(?-i:a?RRs?)(?=[ ,:=]{1,3}\d{0,2}\.\d))"
)
COX_MODEL = _compile_pattern(
    r"\bcox(?:'s|\u2019s)?[ -](?:[a-z-]{1,15} )?(?:model|regression|analys|proportional|hazard)"
    r"|proportional[ -]hazards? (?:model|regression|analys)"
)
OTHER_MODEL = _compile_pattern(r"poisson|logistic|binomial|log-linear|haenszel|meta-?analy")

# HR that is marked as a hormone receptor, is part of a compound (HR-QoL) or is a logarithm.
NON_RATIO_SUFFIX = _compile_pattern(
    r"\)? ?(?:\(?\+|-? ?(?:positive|negative)|\(-\)|-? ?/ ?HER)"
    r"|-(?!OS|[DP]FS|CI)(?-i:[A-Z]\w?[A-Z])"
    r"|-? (?:variability|recovery|reserve|status|tumou?rs)\b"
)
LOG_PREFIX = _compile_pattern(r"\b(?:log|ln)[ (-]{0,2}\Z")
OTHER_MEANING = _compile_pattern(
    r"\b(?:heart[ -]rates?|hormon\w{1,2}[ -]receptors?|high[ -](?:risk|resolution)"
    r"|homologous recombination|hypertensive rats?|(?:hepatic|liver) resection|bpm|beats)\b"
)
# Before a value, "heart rate (HR) 1.4" is usually a hazard ratio that an editor expanded wrongly.
NON_RATIO_DEFINITION = _compile_pattern(rf"{OTHER_MEANING.pattern} ?\(HRs?\)[ ,-][a-z]")

# A number after one of these is a value of that measure.
OTHER_MEASURE = _compile_pattern(
    r"\b(?:(?:odds?|(?<!hazard )(?:risk|rate)|incidence|prevalence|likelihood|time|win)[ -]ratios?"
    r"|relative (?:excess )?risks?|(?:mean|risk|rate|absolute) differences?"
    r"|(?:c|concordance)[ -](?:index|indices|statistics?)|area under|coefficients?"
    r"|(?-i:(?:[a-z]{1,3}|A)?(?:OR|RR)s?(?= ?[=:,)]| ?\d{1,2}\.\d++(?! ?MG))"
    r"|IRR|SIR|SMR|AUC|AUROC|SMD|WMD|RERI|NNT|NRI))\b"
)
NEW_SUBJECT = _compile_pattern(
    r"(?:[;)],?|\b(?:and|with|but|while|whereas)) (?:(?:the|an?) )?(?:median|mean)\b"
)
# "(HR 1.6, p = 0.02), and survival was": the name's clause ends, and a new statement follows.
NEW_STATEMENT = _compile_pattern(r"\d[^()]{0,80}(?:\)|; the ).{0,200}\b(?:was|were|is|of) \Z")
# In "quartile 2 (1.5-2.5)" the integer is a label.
CATEGORY = _compile_pattern(r"\b(?:[a-z]{1,6}ile|grade|stage|group|class|category|level|score) \Z")
# "(median, 31 vs. 16 months), and": a parenthetical after which a list of estimates continues.
PARENTHETICAL = _compile_pattern(r"\([^()]{1,200}\)(?=[,;]? (?:and|or|but) \Z|[,;] \Z)")
AVERAGE = _compile_pattern(r"\b(?:medians?|means?|averages?|differences?|incidence|rates?)\b")

# Numbers

_INTEGER = r"(?:[1-9]\d{0,2},\d{3}(?!\d)|\d{1,6})"
_MISTYPED = r"(?:0\. \d{1,4}|0,\d{3}|\d{1,2},\d{1,2}|\d\. \d{2})(?![.,]?\d| ?%| ?CI)"
_NUMBER = rf"(?>{_INTEGER}?\.\d{{1,8}}|{_MISTYPED}|{_INTEGER})(?!\d|\.\d)"
_COMMA_DECIMAL = r"(?>\d{1,3},\d{1,4})(?![.,]?\d)"
_NUMBER_START = r"(?=[\d.])(?<![\d.])(?!(?<=[a-z)])(?<!HR)(?<!CI)\.)"
_UNIT = (
    r"[ -]?(?:%|(?:per ?cent|months?|mos?|years?|yrs?|days?|weeks?|hours?|min|bpm|beats|b/min"
    r"|mm ?Hg|ms|mg|kg|ml|mmol|points?|units?|SD)\b)"
)
UNIT = _compile_pattern(_UNIT)
UNIT_OF_LIMITS = _compile_pattern(
    rf"\)?(?:{_UNIT}| ?(?:per|/) ?[\d, ]{{3,8}}(?:person|patient)[ -]years)"
)
NUMBER = _compile_pattern(rf"{_NUMBER_START}{_NUMBER}")
NUMBER_WITH_COMMA = _compile_pattern(rf"{_NUMBER_START}(?:{_COMMA_DECIMAL}|{_NUMBER})")

# Text that marks the next number as a dose, a threshold, a test result or part of a word.
NOT_AN_ESTIMATE = _compile_pattern(
    r"(?:\b(?:per|every|each|above|below|than|[pnqz]|p[ -]?values?|p for \w{1,12})[ =:]{0,3}"
    r"|[(,;] ?S[ED][ =:]{0,3}"
    r"|[<>\u2264\u2265\u00b1]=? ?|[a-z]-?|\d ?- ?)\Z"
)

# The interval's name and level

_INTERVAL_WORDS = (
    r"(?:con\w{0,3}den(?:ce|t|tial)|credib(?:le|ility)|compatibility|uncertainty|posterior)"
    r"[ -]?(?:inter\w{2,6}|limits?|bounds?|ranges?|index|levels?)"
)
_INTERVAL_LETTERS = (
    r"(?:C\.? ?I\.?|(?-i:Cr\.?I|CRI)|CL|C1(?![\d.])|IC|[PU]I|HPDI?|HDI|[BR]CI)(?:'?s)?(?![a-z])"
)
_INTERVAL_NAME = rf"(?:{_INTERVAL_WORDS}|{_INTERVAL_LETTERS})"
_PERCENT = r"(?:%{1,2}|per ?-?cent)"
_LEVEL_DIGITS = r"(?<!\.)9\d,\d(?!\d)|\d{1,2}(?:\.\d{1,4})?"
_LEVEL = rf"(?<!\d)(?<!\d\.)(?:{_LEVEL_DIGITS}|ninety[ -]five)"
_USUAL_LEVEL = r"(?<!\d)(?<!\d\.)(?:80|9\d(?:\.\d{1,3})?)"
_QUALIFIER = (
    r"(?:(?:two|2|one|1)[ -](?:sided|tailed)|(?:un|[a-z]{1,15}[ -])?(?:adjusted|corrected)"
    r"|[a-z]{1,15}-based|repeated|exact|wald|bootstrap(?:ped)?|bayesian|nominal|robust|profile"
    r"|likelihood|highest|density|simultaneous|asymptotic|pointwise|bonferroni|empirical)"
)
_LEVEL_FIRST = (
    rf"{_LEVEL} ?{_PERCENT}[ -]{{0,3}}(?:(?:of|{_QUALIFIER}) ){{0,3}}(?:{_INTERVAL_WORDS}|CIs?\b)"
    rf"|{_USUAL_LEVEL} ?{_PERCENT}[ ,:(-]{{0,3}}(?:(?:of|{_QUALIFIER}) ){{0,3}}"
    rf"(?:{_INTERVAL_NAME}|confidence|interval)"
    rf"|(?:(?<=[(,;])|(?<=[,;] )|(?=95)){_USUAL_LEVEL} ?{_PERCENT} ?[;./=_] ?{_INTERVAL_NAME}"
    rf"|{_USUAL_LEVEL}(?:th)?[ -]?{_INTERVAL_NAME}(?: ?%)?"
)
_LEVEL_LAST = (
    rf"(?<![a-z]){_INTERVAL_NAME}(?: ?\({_INTERVAL_LETTERS}\))?[ ,:=(_-]{{0,3}}(?:at |of )?"
    rf"(?:{_USUAL_LEVEL} ?{_PERCENT}(?! ?(?:-|to|,) ?\d{{2,3}}(?:\.\d)? ?%)"
    r"|9[059](?=[ :=,)]{1,3}\(?\d{0,2}\.\d))"
)
_LEVEL_ALONE = rf"\b(?:HR|hazard ratio)s? ?\({_USUAL_LEVEL} ?%\)"
# A lookahead, for speed, that matches the start of every level and interval.
_INTERVAL_LOOKAHEAD = r"(?=[\d(,;:/]| (?<=\d )|[bchinpru](?<![a-z].))"
STATED_LEVEL = _compile_pattern(
    rf"{_INTERVAL_LOOKAHEAD}(?:{_LEVEL_FIRST}|{_LEVEL_LAST}|{_LEVEL_ALONE})"
)
LEVEL_NUMBER = _compile_pattern(rf"{_LEVEL_DIGITS}|(?P<in_words>ninety[ -]five)")

# The interval

_MARKER = (
    rf"(?:{_LEVEL_FIRST}|{_LEVEL_LAST}|(?<![a-z]){_INTERVAL_NAME}|{_USUAL_LEVEL} ?{_PERCENT})"
    rf"(?:[ ,(]{{1,3}}(?:{_LEVEL} ?% ?)?{_INTERVAL_NAME})?"
)
_PUNCTUATION = r"[ ,;:=()/-]{0,6}"
_LINK_WORDS = (
    r"(?:(?:with|and|an?|the|its|of|for|was|were|is|being|from|between|rang(?:e|es|ed|ing)|HR"
    rf"|hazard ratio|corresponding|associated|at|lower|LL|LCL|limits?|bound(?:s|ary)?|confidence|CI"
    rf"|{_QUALIFIER})"
    r"[ ,:=(]{1,3}){0,4}"
)
_MISENCODED_DASH = r"[e?]|[^\x00-\x7f\u00b1\u00d7]{1,3}[C\"]?"  # from PDF fonts and wrong encodings
_LIMIT_WORDS = r"(?: 9\d ?%)?(?: confidence| CI)?(?: limit| bound(?:ary)?)?(?: of| was)?[ ,:=]{0,3}"
_UPPER_LABEL = rf"(?:[,;]|,? ?and) (?:the |an? )?(?:9\d ?% (?:CI )?)?(?:upper|UC?L){_LIMIT_WORDS}"
_LIMIT_SEPARATOR = (
    rf" ?(?:{_UPPER_LABEL}"
    r"|(?P<dash>-{1,2}|~|,? ?to|through)|[,;:/_]|(?(marker)(?:and|vs\.?)|(?!))"
    rf"|{_MISENCODED_DASH}) ?"
)
_SPACED_THOUSANDS = r"[1-9]\d{0,2} \d{3}\.\d{1,4}"
_TRAILING_LEVEL = rf"(?:[ ,;()]{{1,3}}(?:at )?(?:{_LEVEL_FIRST})(?= ?[),;.] ?(?![ (]?\.?\d)))?"
_LIMITS = (
    rf"(?:(?P<lower_with_comma>{_COMMA_DECIMAL})(?: ?(?:-|to|;|~) ?)"
    rf"(?P<upper_with_comma>{_COMMA_DECIMAL})"
    rf"|(?P<lower>{_NUMBER})%?(?:{_LIMIT_SEPARATOR}|(?(marker) |(?!)))"
    rf"(?P<upper>{_SPACED_THOUSANDS}|{_NUMBER}))"
)
_ANY_DECIMAL = r"\d{0,3}\.\d{1,4}"
_BARE_OPENING = (
    r"\( ?(?=[\d.])|\brange[ ,:=]{1,3}"
    rf"|[(,;] ?(?:lower|LC?L){_LIMIT_WORDS}(?={_ANY_DECIMAL}{_UPPER_LABEL})"
    rf"|(?<=\d)(?:[,;:/] ?| | and )(?={_ANY_DECIMAL}(?: ?-| to|, {_ANY_DECIMAL} ?[;)]))"
)
# In "95% CI 1.4, 1.1-1.8" and "95% CI 1.4; 1.1, 1.8" the first number is the estimate.
_THIRD_NUMBER = rf"(?: ?(?:-|to) ?{_ANY_DECIMAL}|(?(dash)(?!)), {_ANY_DECIMAL}(?= ?[;)]))"
INTERVAL = _compile_pattern(
    rf"{_INTERVAL_LOOKAHEAD}"
    rf"(?:(?P<marker>{_MARKER})(?:\)?\. )?{_PUNCTUATION}{_LINK_WORDS}|{_BARE_OPENING})"
    rf"{_LIMITS}(?!{_THIRD_NUMBER}| ?\( ?{_ANY_DECIMAL} ?(?:-|to)){_TRAILING_LEVEL}"
)

# Between an estimate and its interval

_P_VALUE = (
    r"(?:(?:(?:one|two|1|2)-sided|log-? ?rank|adjusted|stratified) ){0,3}"
    r"(?:p(?:[ -]?values?| for trend|[ -]?trend)?|SE|n) ?[<>=\u2264\u2265:,]{0,2} ?"
    r"\d{0,5}\.?\d{1,8}(?:(?:e| ?[x\u00d7] ?10) ?-\d{1,3})?"
)
_COMPARISON = (
    r"(?:/|(?:per|for|vs|versus|in|among|compared|relative|when|after|favou?r(?:s|ing)|with"
    r"|times|fold|at|by|comparing|adjusted|[a-z]\w{1,15} (?:vs|versus))\b)"
    r"(?:[^();]|\([^()]{1,20}\)){0,90}?"
)
ADJACENT = _compile_pattern(rf"[ ,;:=()/.%*-]{{0,6}}{_LINK_WORDS}")
_ANY_P_VALUE = rf"(?:[ ,;()]{{1,4}}{_P_VALUE})?"
NEARBY = _compile_pattern(
    rf"(?:[ ,(-]{{0,2}}{_COMPARISON})?{_ANY_P_VALUE}{_PUNCTUATION}{_LINK_WORDS}"
)
INTERVAL_TO_NAME = _compile_pattern(rf"{_ANY_P_VALUE}[ ,;]{{0,4}}")

# "HRs of 1.2 and 1.5 (95% CI 1.1-1.3 and 1.3-1.7)"
_LIST_SEPARATOR = r"(?:[,;]? and |[,;] | vs\.? | ?/ ?)"
LIST_SEPARATOR = _compile_pattern(_LIST_SEPARATOR)
FURTHER_LIMITS = _compile_pattern(
    rf"{_ANY_P_VALUE}\)?{_LIST_SEPARATOR}(?:(?P<marker>{_MARKER}){_PUNCTUATION})?\(?{_LIMITS}"
)

# "a 2.5-fold higher hazard ratio (95% CI 1.8-3.5)": the estimate precedes its name.
VALUE_BEFORE_NAME = _compile_pattern(
    rf"{_NUMBER_START}(?P<number>{_NUMBER})"
    r"(?:[ -]?(?:fold|times)\b[^\d()]{0,80}| (?:adjusted )?)\(?\Z"
)

# Start of the text between an abbreviation and its value, if that value is a hazard ratio.
RATIO_PREFIX = _compile_pattern(
    r"[ ,:()]{0,3}(?:for|of|per|compar|adjusted|\d\d ?%|CI"
    r"|(?:in|among|vs|versus|associated|OS|[DP]FS)\b)"
)

# Between a name and a value that follows it directly
NAME_TO_VALUE = _compile_pattern(r"(?:\)?\.(?= =))?[ ,;:=()-]{0,5}(?:(?:of|was|is|were) )?")

_NOT_AFTER_ABBREVIATION = (
    r"(?<!\bvs)(?<!\bv)(?<!\be\.g)(?<!\bi\.e)(?<!\bal)(?<!\bC\.I)(?<!\bH\.R)(?<!\bref)(?<!\badj)"
    r"(?<!\bU\.[SK])(?<!\bSt)"
)
SENTENCE_END = _compile_pattern(rf"{_NOT_AFTER_ABBREVIATION}\. (?-i:[A-Z])")
