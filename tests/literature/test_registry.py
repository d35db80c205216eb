import json
import math
from statistics import NormalDist

import pytest

import bfcox
from bfcox.literature.pooling.methods import compute_log_effects
from tests.literature.studies import make_analysis, make_outcome, make_study


@pytest.fixture
def mine(tmp_path):
    def mine(*entries, **options):
        (tmp_path / "in.json").write_text(json.dumps({"studies": entries}))
        return bfcox.mine(tmp_path / "in.json", **options)

    return mine


@pytest.mark.parametrize("title", ["(Single Arm) Admissions", "Admissions Post- vs. Pre-implant"])
def test_a_randomised_trial_may_post_a_comparison_that_is_not(mine, title):
    within = make_outcome(make_analysis("0.5", "0.25", "1.0"), title=title)
    rows = mine(make_study(1, within, make_outcome()), all_matches=True).rows
    assert [row.randomised for row in rows] == [False, True]


def test_the_primary_outcome_comes_first(mine):
    record = make_study(
        1,
        make_outcome(
            make_analysis("0.5", "0.25", "1.0"), title="Time to Pain Progression", role="POST_HOC"
        ),
        make_outcome(role="SECONDARY"),
        make_outcome(
            make_analysis("0.60", "0.45", "0.80", ciPctValue="97.5"), title="PFS by Review"
        ),
    )
    rows = mine(record, all_matches=True).to_frame()
    assert rows[["hr", "level", "role", "endpoint"]].to_numpy().tolist() == [
        [0.6, 97.5, "primary", "progression-like"],
        [0.8, 95, "secondary", "overall survival"],
        [0.5, 95, "other", "other"],
    ]
    (first,) = mine(record).rows
    assert (first.id, first.year, first.sides, first.randomised) == ("NCT00000001", 2019, 2, True)
    assert first.topics == ("cancer", "lung cancer")
    assert [row.hr for row in mine(record, endpoint="os").rows] == ["0.80"]


@pytest.mark.parametrize(
    ("parameter_type", "estimates"),
    [
        *(
            (parameter_type, 1)
            for parameter_type in ("cause-specific hazard ratio", "Cox Proportional Hazard", "HR")
        ),
        *(
            (parameter_type, 1)
            for parameter_type in ("Hazard ratio (log-rank)", "Adjusted HR (A/B)")
        ),
        ("Stratified Cox proportional hazard model", 1),
        *(
            (parameter_type, 0)
            for parameter_type in ("logHR", "Geometric mean (ng*hr/mL)", "Mean HR", "AUC 0-24 hr")
        ),
        *(
            (parameter_type, 0)
            for parameter_type in ("Hazard Ratio, log", "Rate ratio", "Odds Ratio (OR)", None)
        ),
        *(
            (parameter_type, 0)
            for parameter_type in (
                "1 - Hazard Ratio",
                "Ratio of hazard ratios",
                "Mean HR difference",
            )
        ),
    ],
)
def test_only_hazard_ratios_are_extracted(mine, parameter_type, estimates):
    assert (
        mine(make_study(1, make_outcome(make_analysis(paramType=parameter_type)))).estimates
        == estimates
    )


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("level", [90, 95, 97.5])
def test_a_one_sided_limit_gives_its_standard_error(mine, side, level):
    limit = f"{0.8 * math.exp(side * NormalDist().inv_cdf(level / 100) * 0.1):.6f}"
    limits = (None, limit) if side > 0 else (limit, None)
    posted = make_analysis("0.8", *limits, ciNumSides="ONE_SIDED", ciPctValue=str(level))
    rows = mine(make_study(1, make_outcome(posted))).to_frame()
    assert (rows.excluded[0], rows.sides[0], rows.level_source[0]) == ("", 1, "one-sided")
    _, se = compute_log_effects(
        *(rows[name].to_numpy() for name in ("hr", "lower", "upper", "level"))
    )
    assert se == pytest.approx([0.1], abs=1e-5)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"ciNumSides": "ONE_SIDED"}, "one-sided with two limits"),
        ({"ciPctValue": None}, "level not stated"),
        ({"paramValue": "-0.22"}, "not positive"),
        ({"ciUpperLimit": "10.0"}, "not log-symmetric"),
    ],
)
def test_invalid_results_are_excluded(mine, fields, reason):
    assert mine(make_study(1, make_outcome(make_analysis(**fields)))).excluded == {reason: 1}


def test_only_the_arms_of_a_randomised_trial_are_its_comparison(mine):
    one_group = make_study(2, make_outcome(make_analysis(groupIds=["OG000"])))
    rows = mine(make_study(1, allocation="NON_RANDOMIZED"), one_group, make_study(3)).rows
    assert [row.randomised for row in rows] == [False, False, True]


def test_a_record_and_the_papers_of_its_trial_count_once(mine):
    text = "Patients were randomly assigned. Fewer died (HR 0.50, 95% CI 0.25-1.00). {}"
    references = [{"pmid": "12", "type": "DERIVED"}, {"pmid": "13", "type": "RESULT"}]
    mined = mine(
        make_study(1, references=references),
        make_study(1, references=references),
        {"pmid": 11, "year": 2018, "abstract": text.format("NCT00000001")},
        {"pmid": 12, "year": 2018, "abstract": text.format("")},
        {"pmid": 13, "year": 2001, "abstract": text.format("")},  # older than the trial
        keep_all=True,
    )
    assert [row.registry_id for row in mined.rows] == ["NCT00000001"] * 3 + [""]
    pooled = bfcox.elicit(mined, bootstrap=0, min_studies=0)
    assert pooled.repeated_reports == 2
    assert sorted(pooled.priors[0].log_hr) == pytest.approx([math.log(0.5), math.log(0.8)])


def test_records_without_results_or_number_get_a_warning(mine):
    protocol_only = {"protocolSection": make_study(1)["protocolSection"]}
    parse_warning, no_results_warning = mine(protocol_only, {"protocolSection": [1]}).warnings
    assert "no NCT number" in parse_warning
    assert "no posted results" in no_results_warning


def test_real_records(shared):
    rows = bfcox.mine(shared / "data/literature/registry/studies.json").rows
    assert [(row.id, row.hr, row.role) for row in rows] == [
        ("NCT02540993", "0.825", "primary"),
        ("NCT04435626", "1.33", "secondary"),  # its primary result is a rate ratio
    ]
