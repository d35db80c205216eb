"""Made-up records in the schema of ClinicalTrials.gov's API."""


def make_analysis(hr="0.80", lower="0.64", upper="1.00", **fields):
    defaults = {
        "groupIds": ["OG000", "OG001"],
        "paramType": "Hazard Ratio (HR)",
        "paramValue": hr,
        "ciPctValue": "95",
        "ciNumSides": "TWO_SIDED",
        "ciLowerLimit": lower,
        "ciUpperLimit": upper,
    }
    return {name: value for name, value in (defaults | fields).items() if value is not None}


def make_outcome(*analyses, title="Overall Survival (OS)", role="PRIMARY"):
    return {"type": role, "title": title, "analyses": list(analyses or [make_analysis()])}


def make_study(number, *outcomes, allocation="RANDOMIZED", references=()):
    return {
        "protocolSection": {
            "identificationModule": {"nctId": f"NCT{int(number):08}", "briefTitle": "Made up"},
            "statusModule": {
                "startDateStruct": {"date": "2012-03"},
                "resultsFirstPostDateStruct": {"date": "2019-05-01"},
            },
            "conditionsModule": {"conditions": ["Carcinoma, Non-Small-Cell Lung"]},
            "designModule": {"designInfo": {"allocation": allocation}},
            "referencesModule": {"references": list(references)},
        },
        "resultsSection": {
            "outcomeMeasuresModule": {"outcomeMeasures": list(outcomes or [make_outcome()])}
        },
    }
