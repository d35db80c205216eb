"""Endpoints, topics, registry numbers and the filters on them. All abstracts are made up."""

import json

import pytest

import bfcox
from bfcox import InputError
from bfcox.literature.filters import matches_keywords
from bfcox.literature.labels.registration import find_registry_id
from bfcox.literature.labels.topics import find_topics, validate_topics
from bfcox.literature.mining.rows import iter_paper_rows
from bfcox.literature.records import make_record

HR = "(HR 0.80; 95% CI 0.64-1.00)"
SURVIVAL, PROGRESSION = "overall survival", "progression-like"
COMPOSITE = "cardiovascular composite"


def extract_rows(text, title=""):
    return list(iter_paper_rows(make_record("1", text=text, title=title), None))


@pytest.mark.parametrize("convert_case", [str, str.upper])
@pytest.mark.parametrize(
    ("text", "endpoint"),
    [
        (f"All-cause mortality was lower {HR}.", SURVIVAL),
        (f"In lung cancer, PFS was alike but median OS was longer {HR}.", SURVIVAL),
        (f"In lung cancer, the risk of progression or death fell {HR}.", PROGRESSION),
        (f"In breast cancer, disease-free survival was longer {HR}.", PROGRESSION),
        (f"The risk of stroke or systemic embolism fell {HR}.", COMPOSITE),
        (f"The risk of death or HF hospitalization fell {HR}.", COMPOSITE),
        (
            "The primary outcome was a composite of cardiovascular death, myocardial infarction "
            f"and stroke. The primary outcome was rarer {HR}.",
            COMPOSITE,
        ),
        (f"Cardiovascular death was rarer {HR}.", "other"),
        (f"In lung cancer, cancer-specific survival was longer {HR}.", "other"),
        (f"In schizophrenia, relapse was rarer {HR}.", "other"),
        (f"The risk of falls was higher in women with CVD {HR}.", ""),
        (f"The risk of transplantation or death fell {HR}.", ""),
        (f"The risk of death, transplantation, or shocks fell {HR}.", ""),
        (f"It lowered the mortality of patients with sepsis {HR}.", SURVIVAL),
        (f"Fewer died of cancer {HR}.", "other"),
        (f"Diabetes shortened lifespan {HR}.", SURVIVAL),
        (f"Strain predicted both mortality and MACE {HR}.", ""),
        (f"MACE was commoner, as was death, {HR} and {HR}, respectively.", ""),
        (f"The risk of cardiovascular death or all-cause death was alike {HR} and {HR}.", ""),
        (f"Strain predicted tachycardia {HR} and cardiovascular events {HR}.", ""),
        (f"In cancer, progression {HR} and age {HR} were associated with death.", ""),
        (f"In cancer, PFS was longer {HR}, but age was associated with death.", PROGRESSION),
        (f"In cancer, the prognostic factors were age and distant metastasis {HR}.", ""),
        (f"It raised asthma, gout, and cardiovascular disease {HR}, 1.2 and 1, respectively.", ""),
        (f"Cardiovascular disease mortality was lower {HR}.", "other"),
        (f"The risk of death or heart failure (HF) hospitalization fell {HR}.", COMPOSITE),
        (f"MACE was commoner in those without revascularization {HR}.", COMPOSITE),
        (f"In PDAC, the panel predicted RFS {HR}.", ""),
        (f"We studied mortality and relapse in lymphoma. Age mattered {HR}.", ""),
        (f"The risk of cardiovascular (CV) death fell {HR}.", "other"),
        (f"It raised death due to cardiovascular disease (CVD) {HR}.", "other"),
        (f"It lowered the risk of all-cause {HR} and cancer mortality.", ""),
        (f"It lowered all-cause and cardiovascular mortality {HR}.", ""),
        (f"It raised the risk of sudden cardiac death/ventricular arrhythmia {HR}.", ""),
        (f"Death from cardiovascular causes or thrombosis occurred less {HR}.", ""),
        (f"It predicted a composite outcome of mortality and morbidity {HR}.", ""),
        (f"Fewer died from cancer (6 deaths) than on placebo (16 deaths) {HR}.", ""),
        (f"It raised deaths, and gave a 2-fold {HR} risk of nonrelapse mortality.", "other"),
        (f"It raised the mortality risk due to neoplasms {HR}.", "other"),
        (f"In prostate cancer, PSA failure was rarer {HR}.", PROGRESSION),
        (f"Mortality after discharge was higher {HR}.", SURVIVAL),
        (f"Mortality from day 60 on was higher {HR}.", SURVIVAL),
        (f"In cancer, the only predictor of overall survival was recurrence {HR}.", ""),
        (f"We studied mortality. Age and heart failure {HR} mattered.", ""),
        (f"In cancer, PFS was longer at any level of programmed death ligand 1 {HR}.", PROGRESSION),
        (f"In cancer, bone-metastasis-free survival was longer {HR}.", PROGRESSION),
        (f"The main outcome was MACE. The composite kidney outcome fell {HR}.", "other"),
        (f"The primary outcome was MACE. The primary safety outcome was alike {HR}.", ""),
        (f"The primary outcome was MACE. The secondary composite outcome fell {HR}.", ""),
        (f"Major bleeding, the primary safety outcome, was alike {HR}.", "other"),
        (
            "The primary end point was death from any cause, rescue (by pump or graft), or "
            f"collapse. The primary end point was rarer {HR}.",
            "",
        ),
    ],
)
def test_endpoints(text, endpoint, convert_case):
    assert extract_rows(convert_case(text))[0].endpoint == endpoint


@pytest.mark.parametrize(
    ("text", "endpoint"),
    [
        (f"In cancer we studied local recurrence (LR). The risk of LR fell {HR}.", PROGRESSION),
        (f"We studied all-cause mortality (ACM) and falls. The risk of ACM fell {HR}.", SURVIVAL),
        (f"We studied sudden cardiac death (SCD) and MACE. It predicted SCD {HR}.", "other"),
        (f"We estimated survival. Median TTD was 9 and 5 months {HR}.", ""),
    ],
)
def test_abbreviations_defined_in_the_abstract_are_expanded(text, endpoint):
    assert extract_rows(text)[0].endpoint == endpoint


def test_a_role_does_not_take_the_event_of_an_earlier_result():
    text = (
        f"The composite endpoint was MACE. It predicted death {HR} and the composite endpoint {HR}."
    )
    assert [row.endpoint for row in extract_rows(text)] == [SURVIVAL, COMPOSITE]


def test_estimates_are_labelled_separately():
    text = (
        f"Patients with melanoma were randomly assigned. The drug improved PFS {HR} and OS {HR}. "
        f"Age was an independent predictor of death {HR}."
    )
    assert [(row.endpoint, row.randomised) for row in extract_rows(text)] == [
        (PROGRESSION, True),
        (SURVIVAL, True),
        (SURVIVAL, False),
    ]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("EudraCT 2015-000990-11 and NCT 01234567 (NCT01234567).", "NCT01234567"),
        ("NCT02000000 and NCT01000000", "NCT01000000; NCT02000000"),
        ("ISRCTN 12345678", "ISRCTN12345678"),
        ("NCT012345678 has a digit too many", ""),
    ],
)
def test_registry_numbers(text, number):
    assert find_registry_id(text) == number


def test_topics_come_from_the_title_and_headings_before_the_opening():
    assert find_topics("A drug in NSCLC", "Diabetes is common.") == ("cancer", "lung cancer")
    assert find_topics("A drug", "Diabetes is common.") == ("diabetes",)
    assert find_topics("A drug", subjects=["Atrial Fibrillation"]) == ("atrial fibrillation",)
    assert find_topics("Stroke volume, tumor necrosis factor and pulmonary hypertension") == ()


@pytest.mark.parametrize(
    "export",
    [
        f"PMID- 1\nTI  - A drug\nAB  - Cox {HR}\nSI  - ClinicalTrials.gov/NCT01234567\n"
        "MH  - Asthma\nMH  - Lung Neoplasms/*drug therapy\n",
        "<PubmedArticleSet><PubmedArticle><MedlineCitation><PMID>1</PMID><Article><Abstract>"
        f"<AbstractText>Cox {HR}</AbstractText></Abstract><DataBankList><DataBank>"
        "<AccessionNumberList><AccessionNumber>NCT01234567</AccessionNumber></AccessionNumberList>"
        "</DataBank></DataBankList></Article><MeshHeadingList>"
        '<MeshHeading><DescriptorName MajorTopicYN="N">Asthma</DescriptorName></MeshHeading>'
        '<MeshHeading><DescriptorName MajorTopicYN="N">Lung Neoplasms</DescriptorName>'
        '<QualifierName MajorTopicYN="Y">drug therapy</QualifierName></MeshHeading>'
        "</MeshHeadingList></MedlineCitation></PubmedArticle></PubmedArticleSet>",
    ],
    ids=["medline", "xml"],
)
def test_pubmeds_major_headings_and_registry_numbers_are_read(export, tmp_path):
    (tmp_path / "export.txt").write_text(export)
    (row,) = bfcox.mine(tmp_path / "export.txt").rows
    assert (row.topics, row.registry_id) == (("cancer", "lung cancer"), "NCT01234567")


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        (["lung AND screen"], True),
        (["lung AND breast"], False),
        (["lung NOT screening"], False),
        (["lung AND NOT breast"], True),
        (["breast OR lung"], True),
        (["breast AND lung", "cancer"], True),
        (["lung", "NOT screening"], False),
        (["NOT breast"], True),
        (["head and neck"], False),
    ],
)
def test_keywords(keywords, expected):
    assert matches_keywords(keywords, "Neck and head pain in lung cancer screening") is expected


@pytest.mark.parametrize("keyword", ["lung AND", "a OR b AND c", "(a OR b)", "NOT"])
def test_ambiguous_keywords_are_rejected(keyword):
    with pytest.raises(InputError, match="keyword"):
        matches_keywords([keyword], "")


@pytest.fixture
def abstracts(tmp_path):
    two_endpoints = "Cox: PFS was longer (HR 0.50; 95% CI 0.25-1.00), as was OS " + HR
    papers = [
        {"pmid": 1, "title": "Lung cancer", "abstract": two_endpoints},
        {"pmid": 2, "title": "Lung cancer", "abstract": f"Cox: PFS was longer {HR}"},
        {"pmid": 3, "title": "Asthma", "abstract": "Cox: more died (HR 2.0; 95% CI 1.0-4.0)"},
    ]
    (tmp_path / "papers.json").write_text(json.dumps(papers))
    return tmp_path / "papers.json"


def test_mining_takes_the_first_estimate_of_the_endpoint(abstracts):
    mined = bfcox.mine(abstracts, endpoint="Overall-Survival", topic="Lung-Cancer")
    assert [(row.pmid, row.hr, row.match) for row in mined.rows] == [("1", "0.80", 2)]
    assert mined.filtered == 2


def test_pooling_takes_only_the_estimates_that_pass(abstracts):
    mined = bfcox.mine(abstracts, all_matches=True)
    pooled = bfcox.elicit(mined, endpoint="os", topic="lung cancer", min_studies=0, bootstrap=0)
    assert pooled.priors[0].log_hr == pytest.approx([-0.2231], abs=1e-4)


def test_the_filter_that_leaves_nothing_is_named(abstracts):
    with pytest.raises(InputError, match=r"left by .*topic.*passes the filter .*endpoint"):
        bfcox.elicit(bfcox.mine(abstracts), topic="asthma", endpoint="pfs")
    assert "keyword left out 3" in bfcox.mine(abstracts, keyword="gout").warnings[-1]
    with pytest.raises(InputError, match="Did you mean 'lung cancer'"):
        bfcox.mine(abstracts, topic="lung canser")


@pytest.mark.parametrize("endpoint", ["Progression-free survival", "PFS"])
@pytest.mark.parametrize("topic", ["Lung Neoplasms", "lung-cancers", "oncology"])
def test_filters_take_the_usual_synonyms(tmp_path, topic, endpoint):
    path = tmp_path / "abstracts.jsonl"
    path.write_text(json.dumps({"abstract": f"In lung cancer, Cox's model gave longer PFS {HR}."}))
    assert bfcox.mine(path, topic=topic, endpoint=endpoint).estimates == 1


@pytest.mark.parametrize("topic", ["NSCLC", "lung", "non-small cell lung cancer"])
def test_a_narrower_topic_is_rejected_with_a_suggestion(topic):
    with pytest.raises(InputError, match="Did you mean 'lung cancer'"):
        validate_topics([topic])
