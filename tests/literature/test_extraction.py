"""All sentences here are made up."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bfcox.base.errors import InputError
from bfcox.literature.extraction.ratios import extract

# Each of these states HR 1.44, 95% CI 1.12 to 1.85, as its first triple.
NOTATIONS = r"""
(hazard ratio, 1.44; 95% CI, 1.12 to 1.85)
(HR 1.44, 95% CI 1.12-1.85)
HR = 1.44; 95%CI = 1.12–1.85
HRs were 1.44 (95 % CI: 1.12, 1.85)
hazard ratio [HR] 1.44, 95% confidence interval [CI], 1.12-1.85
hazard ratio; HR: 1.44 (95% confidence intervals, 1.12; 1.85)
hazard ratio, (HR)=1.44, 95% confidence interval (95% CI) 1.12∼1.85
total hazard ratio [THR] 1.44, 95%-CI 1.12-1.85
aHR 1.44 {95% CI [1.12, 1.85]}
sHR: 1.44; 95% CI:(1.12,1.85)
adj.HR=1.44, CI 95% 1.12 - 1.85
csHR 1.44, 95CI % 1.12-1.85
HRadj 1.44, CI95%: 1.12-1.85
HR<sub>adj</sub> = 1.44, CI<sub>95%</sub> = 1.12-1.85
<i>HR</i>=1.44, 95%<i>CI</i>: 1.12~1.85
HR&#x2009;=&#x2009;1&#183;44, 95%&nbsp;CI 1.12&ndash;1.85
HR&amp;nbsp;1.44, 95% CI 1.12&amp;ndash;1.85
HAZARD RATIO [HR], 1.44; 95% CONFIDENCE INTERVAL [CI], 1.12 TO 1.85
hazards ratio 1·44 (95 percent confidence interval, 1·12−1·85)
hazard rate ratio 1.44 (95 per cent c.i. 1.12 to 1.85)
relative hazard, 1.44; 95\% CI, 1.12--1.85
HR1·44, 95% CI 1·12-1·85
HRper SD 1.44, 95% CI 1.12-1.85
HRREG-9 = 1.44, 95% CI 1.12-1.85
HRQ4vsQ1 = 1.44, 95% CI 1.12-1.85
HR-1.44, 95% CI-1.12-1.85
HR for Q5 vs Q1 1.44, 95% CI 1.12-1.85
hazard ratio per 10% rise of 1.44 (95% CI 1.12-1.85)
hazard ratio for death in the AB123 group vs. the 1.5-mg group, 1.44; 95% CI, 1.12 to 1.85
HR for a ratio above 1.2, 1.44; 95% CI, 1.12 to 1.85
HR 1.44 per 5 mm Hg, 95% CI 1.12-1.85
HR 1.44 per 1.5 increase, 95% CI 1.12-1.85
HR 1.44/10 mL, 95% CI 1.12-1.85
HR 1.44 for a level above 1.3 (95% CI 1.12-1.85)
HR 1.44, p = 0.004, 95% CI 1.12-1.85
HR 1.44 (P<.01; 95% CI 1.12-1.85)
HR (95% CI): 1.44 (1.12-1.85)
HR [95% CI] = 1.44[1.12-1.85]
HR, 95% CI: 1.44, 1.12-1.85
HR; 95% CI 1.44; 1.12, 1.85; p = 0.01
(HR, 95% CI: 1.44, 1.12, 1.85)
HRs (95% CIs) for the top group were 1.44 (1.12, 1.85)
HRs (95% CIs) across tertiles were 1.00 (reference), 1.44 (1.12, 1.85) and 2.0 (1.5, 2.7)
hazard ratio and 95% CI were 1.44 and 1.12-1.85
HR 1.44 (1.12-1.85, 95% CI)
HR 1.44, 95% (1.12-1.85)
HR 1.44, 95% credible interval 1.12-1.85
HR 1.44, 95% CrI 1.12 to 1.85
HR 1.44, 95% PI 1.12 to 1.85
HR 1.44; 95% Cl 1.12-1.85
HR 1.44; 95% C1 1.12-1.85
HR 1.44; IC95% 1.12-1.85
HR 1.44; 95 CI 1.12-1.85
HR 1.44; two-sided 95% CI 1.12-1.85
HR 1.44, with a 95% confidence interval of 1.12 to 1.85
HR 1.44 (95% CI ranging from 1.12 to 1.85)
HR 1.44 (95% CI between 1.12 and 1.85)
HR 1.44 (95% CI for the hazard ratio, 1.12 to 1.85)
HR 1.44, 95% CI of HR: 1.12-1.85
HR 1.44, 95% CI lower 1.12, upper 1.85
HR 1.44 (95% confidence limits 1.12, 1.85)
HR 1.44, 95% CI 1.12 1.85
HR 1.44, 95% CI 1.12e1.85
HR 1.44, 95% CI 1.12?1.85
HR 1.44, 95% CI 1.12â€“1.85
HR 1.44, 95% CI 1.12%-1.85%
HR 1.44. 95% CI 1.12-1.85
HR 1,44; 95% CI 1,12-1,85
HR 1.44; 95% CI 1.12-1,85
HR：1.44，95%CI：1.12～1.85
H.R. 1.44 (95% C.I. 1.12-1.85)
hr = 1.44, 95% ci 1.12-1.85
(95% CI 1.12-1.85; HR 1.44)
a 1.44-fold higher hazard ratio (95% CI 1.12-1.85)
a 1.44 hazard ratio (95% CI 1.12-1.85)
the risk was 1.44 (HR; 95% CI 1.12-1.85)
HRs of 1.44 and 2.5 (95% CI 1.12-1.85 and 2.0-3.1, respectively)
Median 11.0 months (95% CI 9.1-13.2) vs 8.0 (6.1-9.9; HR 1.44, 1.12-1.85)
Powered for a hazard ratio of 0.7, it gave a median of 11.0 (95% CI 9.1-13.2) (HR 1.44, 1.12-1.85)
OR 2.0 (95% CI 1.5-2.7) and HR 1.44 (1.12-1.85)
In HR+ disease 2.1 (90% CI 1.5-2.9) lesions were seen (HR 1.44, 95% CI 1.12-1.85)
Age (HR 1.6, p = 0.02) and stage (HR 1.44, 95% CI 1.12-1.85)
HR 0.7 (upper 90% limit 1.2), then HR 1.44 (95% CI 1.12-1.85)
Heart rate (HR) was 72.1 (95% CI 70.2-74.0) and predicted death (HR 1.44, 1.12-1.85)
We give 95% confidence intervals. Risk rose (HR 1.44 [1.12-1.85]).
Ninety-five percent confidence intervals are given. Risk rose (HR 1.44 [1.12-1.85]).
HR (95%) 1.44 (1.12 through 1.85)
HR 1.44; 95% Bayesian credible interval (BCI) 1.12-1.85
HR 1.44; 95% conﬁdence interval 1.12-1.85
HR 1.44; lower 95% CI 1.12, upper 95% CI 1.85
HR 1.44; 95% CI: LL 1.12, UL 1.85
(HR 1.44; 95% CI 1.12-1.85, 0.003)
(HR/95% CI/P = 1.44/1.12-1.85/0.003)
(95% CI 1.12-1.85, P = 0.003, HR 1.44)
(hr 1.44, 95% ci 1.12-1.85)
(hazard ratio [RR] 1.44, 95% CI 1.12-1.85)
(hazard ratio positive vs negative 1.44, 95% CI 1.12-1.85)
(HAZARD RATIO FOR 2.5 OR 5.0 MG, 1.44; 95% CI, 1.12 TO 1.85)
HR 1.44 (high vs low; 95% CI 1.12-1.85)
hazard ratio (relative risk) 1.44 (95% CI 1.12-1.85)
heart rate (HR) 1.44, 95% CI 1.12-1.85
HR high vs low1.44; 95% CI 1.12-1.85
HR for age 65 and above: 1.44; 95% CI 1.12-1.85
HR 1.44 for a rise of 1.75, 95% CI 1.12-1.85
The HR for U.S. Veterans was 1.44 (95% CI 1.12-1.85)
The HR for quartile 2 (1.5-2.5) was 1.44 (95% CI 1.12-1.85)
The HR over a median of 5.2 (3.1-7.9) years was 1.44 (95% CI 1.12-1.85)
High-risk patients did worse, and the HR in this group was 1.44 (95% CI 1.12-1.85)
HRs were 1.44 and 2.5 (95% CI 1.12-1.85, p = 0.01 and 2.0-3.1, p = 0.02)
Against usual care, the hazard of readmission for the new arm was 1.44 (95% CI: 1.12 - 1.85)
The hazard for death was 1.44 times that of men (95% CI 1.12-1.85)
HR 1.44, 95%; CI 1.12-1.85
HR 1.44 (95%. CI 1.12-1.85)
The hazard ratio was 1.44 (95% lower bound, 1.12; 95% upper bound, 1.85)
HR 1.44 (lower 95% confidence limit 1.12, upper 95% confidence limit 1.85)
HR 1.44 (95% CI lower limit = 1.12 and upper limit = 1.85)
With 95% CIs: HR 1.44 (lower bound 1.12, upper bound 1.85)
In a Cox model, strokes were more common (relative risk, 1.44; 95% CI, 1.12 to 1.85)
We used Cox regression. Smokers died sooner (RR = 1.44, 95% CI 1.12-1.85)
Proportional hazards models gave a risk ratio [RR] of 1.44 (95% CI 1.12-1.85)
HR 1�44 (95% CI 1�12�1�85)
HR 1?44 (95% CI 1?12-1?85)
HR 1.44 (95% CI 1.12�1.85)
""".strip().splitlines()

NON_RATIOS = """
Heart rate (HR) fell to 72 (65-80) bpm.
Heart rate (HR) rose: HR 72.5 (95% CI 70.1-74.9).
The heart rate (HR) change was 2.5 (95% CI 1.1-3.9) beats a minute.
In SHR, pressure was 1.8 (1.5-2.1) times that of controls, as in other hypertensive rats.
HR-positive tumours had a score of 1.4 (95% CI 1.1-1.8).
HR-QOL rose from 0.71 (0.56-0.81).
WHR was 0.91 (95% CI 0.90-0.92).
WHR 0.91 (0.85-0.97) at baseline.
Survival was longer (HR 0.6, p = 0.02), with a median of 11.0 (95% CI 9.1-13.2).
Survival was longer (HR 0.6), at 11.0 months (95% CI 9.1-13.2).
We estimated hazard ratios. The score was 1.4 (95% CI 1.1-1.8).
We estimated hazard ratios, and the median survival was 11.0 (95% CI 9.1-13.2) months.
Hazard ratios were similar, and the odds ratio was 1.4 (95% CI 1.1-1.8).
HR 0.7 (one-sided upper 95% limit 1.2)
HRs of 0.5 and 2.8
HRs were 1.2, 1.1 and 1.9, respectively.
hazard ratios ranged from 1.56 to 1.70
The log hazard ratio was 0.4 (95% CI 0.1 to 0.7).
HR 0.8 (95% CI -0.2 to 1.8)
Risk fell (HR 0.6, p = 0.02), and sensitivity was 0.81 (95% CI 0.75-0.87).
Resting HR was 72.4 (95% CI 70.1-74.7) bpm.
In HR patients the incidence was 1.9 (95% CI 1.2-3.0) per 100 person-years.
Assuming a hazard ratio of 0.7, we enrolled 400; the response was 0.45 (95% CI 0.40-0.51).
Heart rate (HR) in patients fell by 4.2 (95% CI 2.1-6.3).
HR variability was 1.4 (95% CI 1.1-1.8).
HR 0.6 (11.0 vs 8.0; p = 0.01)
HR 0.6 (0.45 and 0.71 in men and women)
Strokes were fewer (relative risk, 0.71; 95% CI, 0.58 to 0.87).
COX-2 inhibitors raised the relative risk to 1.4 (95% CI 1.1-1.8).
We used Cox and Poisson regression. The relative risk was 1.4 (95% CI 1.1-1.8).
Cox models gave hazard ratios. The relative risk of response was 1.4 (95% CI 1.1-1.8).
The cumulative hazard of death was 0.14 (95% CI 0.11-0.18).
The hazard of death was 0.14 (95% CI 0.11-0.18) per year.
after 24 hr 1.5 (1.2-1.9) mg remained
""".strip().splitlines()


def get_values(triple):
    return triple.hr, triple.lower, triple.upper, triple.level


@pytest.mark.parametrize("text", NOTATIONS)
def test_notation(text):
    assert [get_values(triple) for triple in extract(text)[:1]] == [(1.44, 1.12, 1.85, 95)]


@pytest.mark.parametrize("text", NON_RATIOS)
def test_non_ratio_is_ignored(text):
    assert extract(text) == []


@pytest.mark.parametrize(
    ("text", "level", "source"),
    [
        ("HR 0.8 (0.6-1.1)", None, "unstated"),
        ("HR 0.8 (CI 0.6-1.1). Later, HR 2 (95% CI 1.0-4.0)", None, "unstated"),
        ("Remission: 30% CR, 90% CRi, 60% PI users (HR 0.8, 0.6-1.1)", None, "unstated"),
        ("Of all, 95% lived (HR 0.8, 0.6-1.1)", None, "unstated"),
        ("Median 9 (95% CI 8-11); HR 0.8 (80% CI 0.6-1.1)", 80, "triple"),
        ("Median 9 (95% CI 8-11), 7 (90% CI 6-8); HR 0.8 (0.6-1.1)", 90, "earlier"),
        ("HR (99.1% CI) 0.8 (0.6-1.1)", 99.1, "triple"),
        ("Median 9 (95% CI 8-11); HR 0.8 (99% Holm-corrected CI 0.6-1.1)", 99, "triple"),
        ("Median 9 (95% CI 8-11); HR 0.8 (90% simultaneous CI 0.6-1.1)", 90, "triple"),
        ("HR 0,8; 98,3% CI 0,6-1,1", 98.3, "triple"),
        ("HR 0.93,95% CI 0.8-1.1", 95, "triple"),
        ("HR 0.8, 9% CI 0.6-1.1", 9, "triple"),
    ],
)
def test_level_and_where_it_was_stated(text, level, source):
    first = extract(text)[0]
    assert (first.level, first.level_source) == (level, source)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HR .61 (95% CI .42-.88)", (0.61, 0.42, 0.88)),
        ("HR 399, 95% CI 281-566", (399, 281, 566)),
        ("HR 10.1, 95% CI 1.42 to 1,278.9", (10.1, 1.42, 1278.9)),
        ("HR 399.2; 95% CI 120.5-1\u2009322.6", (399.2, 120.5, 1322.6)),
        ("The hazard ratio for relapse was 12 (95% CI, 3 to 48)", (12, 3, 48)),
        ("HR 1,250; 95% CI 1,100-1,420", (1.25, 1.1, 1.42)),
        ("HR 0.9; 95% CI, 078 to 1.03", (0.9, 78, 1.03)),
        ("HR 0.0 (0.0-0.4)", (0, 0, 0.4)),
        ("HR 2.26, 95% CI 1.04-2.21", (2.26, 1.04, 2.21)),
    ],
)
def test_numbers_are_returned_as_printed(text, expected):
    assert get_values(extract(text)[0])[:3] == expected


def test_a_name_applies_to_a_list_but_not_to_later_medians():
    text = (
        "Age (HR 1.2, 95% CI 1.1-1.3), sex (0.72; 0.61-0.84) and stage (2.0 [1.5-2.7]) mattered,"
        " with a median survival of 11.0 (9.1-13.2). Scores were 1.5 (1.2-1.9)."
    )
    assert [triple.hr for triple in extract(text)] == [1.2, 0.72, 2.0]


def test_a_list_continues_after_a_parenthetical_with_medians():
    text = (
        "The hazard ratio was 0.41 (95% CI, 0.30 to 0.56) in men (median survival, 31.2 vs. 15.7"
        " months), and 0.52 (95% CI, 0.35 to 0.77) in women (median, 20.1 [15.0-26.9])."
    )
    assert [triple.hr for triple in extract(text)] == [0.41, 0.52]


@pytest.mark.parametrize("encodings", ["latin-1", "cp1252", "mac-roman", "cp1252 cp1252"])
def test_utf_8_that_was_read_in_another_encoding(encodings):
    text = "Risk rose (HR\u00a01·44, 95% CI\u20091·12–1·85)."
    for encoding in encodings.split():
        text = text.encode().decode(encoding)
    (triple,) = extract(text)
    assert get_values(triple) == (1.44, 1.12, 1.85, 95)
    assert triple.text == text[text.index("HR") : -2]


def test_span_indexes_the_source_text():
    matched = "hazard  ratio [<b>HR</b>]&nbsp;0·61 (95% CI 0·42&ndash;0·88)"
    text = f"<p>A &amp; B\n\n   differed, {matched}, as hoped."
    (triple,) = extract(text)
    assert text[slice(*triple.span)] == triple.text == matched
    assert json.loads(json.dumps(triple.to_dict()))["decimals"] == [2, 2, 2]


def test_a_non_string_is_rejected():
    with pytest.raises(InputError, match="not NoneType"):
        extract(None)


@st.composite
def generate_triples(draw):
    def draw_choice(*choices):
        return draw(st.sampled_from(choices))

    decimals = draw_choice(1, 2, 3)
    values = [
        n / 10**decimals
        for n in sorted(draw(st.sets(st.integers(1, 9999), min_size=3, max_size=3)))
    ]
    point, space, level = (
        draw_choice(".", "·"),
        draw_choice(" ", "\u2009", "&nbsp;", "\n"),
        draw_choice(95, 90, 97.5),
    )
    lower, hr, upper = (f"{value:.{decimals}f}".replace(".", point) for value in values)
    name = draw_choice("HR", "aHR", "hazard ratio", "Hazard Ratio [HR]", "HR for grade 3 events")
    percent = draw_choice("%", " %", " percent")
    interval = f"{level}{percent} {draw_choice('CI', 'confidence interval (CI)')}"
    limits = f"{lower}{draw_choice('-', '–', ' to ', ', ', ' - ', '&ndash;')}{upper}"
    link = draw_choice(" ", ", ", " = ", ": ", " was ")
    text = draw_choice(
        f"{name}{link}{hr}; {interval}{draw_choice(' ', ', ', ': ')}{limits}",
        f"{name}{link}{hr} ({interval} {limits})",
        f"{name} ({interval}){link}{hr} [{limits}]",
    )
    return text.replace(" ", space), (values[1], values[0], values[2], level)


@settings(max_examples=150)
@given(st.lists(generate_triples(), min_size=1, max_size=3))
def test_generated_triples_round_trip(generated):
    text = " ".join(
        f"In 2019, 12% of 340 died ({triple_text}; P=0.03)." for triple_text, _ in generated
    )
    assert [get_values(triple) for triple in extract(text)] == [values for _, values in generated]


TOKENS = ["HR", "hazard ratio", "95%", "CI", "1.2", "0,5", " to ", "<sub>", *" -().,;=%7٣\n"]
TOKENS += ["&amp;", "&#x;", "&#99999999;", "&#0;", "&#xD800;"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*TOKENS, *NOTATIONS]) | st.text(max_size=3), max_size=25))
def test_any_text_gives_ordered_spans_inside_it(tokens):
    text = "".join(tokens)
    triples = extract(text)
    assert [triple.span for triple in triples] == sorted(triple.span for triple in triples)
    for triple in triples:
        assert 0 <= triple.span[0] < triple.span[1] <= len(text)
        assert triple.text == text[slice(*triple.span)]


def test_first_triples_of_the_labelled_abstracts(shared):
    def read_rows(name):
        lines = (shared / "data/literature" / name).read_text(encoding="utf-8").rstrip().split("\n")
        return {row["id"]: row for row in map(json.loads, lines)}

    abstracts, correct_count, extracted_count, labelled_count = (
        read_rows("abstracts.jsonl"),
        0,
        0,
        0,
    )
    for key, label in read_rows("labels.jsonl").items():
        first = [get_values(triple) for triple in extract(abstracts[key]["abstract"])[:1]]
        extracted_count += len(first)
        if label["first"]:
            labelled_count += 1
            correct_count += first == [
                tuple(label["first"][k] for k in ("hr", "lower", "upper", "level"))
            ]
    assert correct_count / extracted_count >= 0.99
    assert correct_count / labelled_count >= 0.98
