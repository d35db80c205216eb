"""The journal lists here are made up."""

import json

import pandas as pd
import pytest

from bfcox.base.errors import InputError
from bfcox.literature.journals.subfields import build_journal_index

SCIMAGO = """Rank;Title;Type;Issn;SJR;Categories
1;"Harbour Oncology, The";journal;"1234567X, 00012345";9,1;"Oncology (Q1); Cancer Research (Q1)"
2;Blood and Lung Reports;journal;-;2,5;"Hematology (Q2); Pulmonary and Respiratory Medicine"
3;Journal of the National Cardio-thoracic Club;journal;22223333;2;Gastroenterology (Q4)
4;Cancer Care;journal;33334444;1,5;"Oncology (nursing) (Q1); Neurology (Q3)"
5;Advances in Tumours;book series;44445555;1,2;Oncology (Q3)
6;Revue Générale;journal;55556666;1;Neurology (clinical) (Q3)
7;Clinical Neurology;journal;66667777;1;Neurology (clinical) (Q3)
8;Clinical Neuroscience;journal;77778888;1;Psychiatry and Mental Health (Q3)
"""


@pytest.fixture(scope="module")
def scimago(tmp_path_factory):
    path = tmp_path_factory.mktemp("lists") / "scimago, 2023.csv"
    path.write_text(SCIMAGO, encoding="utf-8")
    return build_journal_index([path])


@pytest.mark.parametrize(
    ("journal", "issn", "expected"),
    [
        ("The Harbour Oncology", "", "oncology"),
        ("HARBOUR. ONCOLOGY", "", "oncology"),
        ("Harbour oncology : official journal of a society", "", "oncology"),
        ("Harbour Oncol.", "", "oncology"),
        ("Renamed", "0001-2345", "oncology"),
        ("", "1234-567x", "oncology"),
        ("Blood &amp; Lung Reports (Oslo, Norway)", "", "hematology pulmonary"),
        ("J Natl Cardiothorac Club", "", "gastroenterology"),
        ("Revue generale", "", "neurology"),
        ("Clin Neurol", "", "neurology"),
        ("Clin Neuro", "", ""),  # fits two journals that disagree
        ("Cancer Care", "", ""),
        ("Advances in Tumours", "", ""),
        ("Oncology Elsewhere", "", ""),
        ("", "", ""),
    ],
)
def test_scimago(scimago, journal, issn, expected):
    assert scimago.find_subfields(journal, issn) == tuple(expected.split())


@pytest.mark.parametrize(
    ("journal", "expected"),
    [
        ("J Clin Oncol", "oncology"),
        ("British journal of anaesthesia", "anesthesiology"),
        ("Neuro-Oncology", "neurology oncology"),
        ("The Lancet. Haematology", "hematology"),
        ("EUROPEAN HEART JOURNAL", "cardiology"),
        ("Eur Respir J", "pulmonary"),
        ("Gut", "gastroenterology"),
        ("Allergy", "immunology"),
        ("JAMA Psychiatry", "psychiatry"),
        ("Medicine in Spain", ""),
        ("Surgery : official journal of a cancer society", ""),
    ],
)
def test_built_in_rules(journal, expected):
    assert build_journal_index().find_subfields(journal) == tuple(expected.split())


def test_a_user_mapping_adds_to_scimago(tmp_path):
    (tmp_path / "a.csv").write_text(SCIMAGO, encoding="utf-8")
    user_list = pd.DataFrame(
        {
            "Journal": ["Kidney Notes", "Harbour Oncology", None],
            "ISSN": [None, "", 98765],  # as a spreadsheet keeps 0009-8765
            "Subfield": ["Nephrology; Haematology", "trials", "Immunology & Allergy"],
        }
    )
    index = build_journal_index([tmp_path / "a.csv", user_list])
    assert index.find_subfields("kidney notes") == ("hematology", "nephrology")
    assert index.find_subfields("The Harbour Oncology") == ("oncology", "trials")
    assert index.find_subfields("The Harbour Oncology", "0001-2345") == ("oncology", "trials")
    assert index.find_subfields("", ["0009-8765"]) == ("immunology",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,size\nGut,3\n", "columns journal and subfield"),
        ("Title,Categories\nGut,Nephrology\n", "puts no journal in any subfield"),
    ],
)
def test_invalid_lists_are_rejected(tmp_path, text, message):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        build_journal_index([tmp_path / "list.csv"])


def test_built_in_rules_against_scimago(shared):
    directory = shared / "data/literature"
    scimago_index, rule_index = (
        build_journal_index([directory / "journals/scimagojr_2023_medicine.csv"]),
        build_journal_index(),
    )
    with (directory / "abstracts.jsonl").open(encoding="utf-8") as file:
        papers = [(row["journal"] or "", row["issn"] or "") for row in map(json.loads, file)]
    pairs = [
        (set(rule_index.find_subfields(*journal)), set(scimago_index.find_subfields(*journal)))
        for journal in papers
    ]
    agreement_count = sum(len(inferred & expected) for inferred, expected in pairs)
    assert sum(bool(expected) for _, expected in pairs) > 1900
    assert agreement_count / sum(len(inferred) for inferred, _ in pairs) >= 0.9
    assert agreement_count / sum(len(expected) for _, expected in pairs) >= 0.8
