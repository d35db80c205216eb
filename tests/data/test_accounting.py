"""Every row is analysed or counted, every outcome has a role, and a patient counts once."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bfcox
from bfcox.api.options.data import DataOptions
from bfcox.api.resolve.data import load_patients

CGD = bfcox.example("cgd")
CGD_WITHOUT_ID = CGD.drop(columns="id")
TIME_OPTIONS = {"time": "days", "event": "infection", "arm": "arm", "control": "placebo"}
DATE_OPTIONS = TIME_OPTIONS | {"time": None, "enrolled": "enrolled", "end": "ended"}


def load_table(data, base=TIME_OPTIONS, **options):
    return load_patients(DataOptions(data, **base | options)).table


def assert_rejected(data, message, base=TIME_OPTIONS, **options):
    with pytest.raises(bfcox.InputError, match=message):
        load_table(data, base, **options)


def is_same_as_cgd(table):
    return table.time.tolist() == CGD.days.tolist() and (table.event == CGD.infection).all()


def count_exclusions(flow):
    assert flow.rows == flow.analysed + sum(entry.rows for entry in flow.left_out)
    assert flow.analysed == sum(outcome.rows for outcome in flow.outcomes)
    return {entry.reason: entry.rows for entry in flow.left_out}


def with_status(*names):
    """Censored rows get the first name; the events share the others in turn."""
    status_index = CGD.infection * (1 + CGD.infection.cumsum() % (len(names) - 1))
    return CGD.assign(infection=np.array(names, dtype=object)[status_index])


NAMES = "record_id|Patient ID|SUBJID|patno|cases.case_id|ptid|MRN|Subject #|participantNumber"


@pytest.mark.parametrize("name", [*NAMES.split("|"), "Pat-Nr.", "dm.USUBJID", "Patienten-ID"])
def test_an_identifier_with_a_standard_name_must_be_unique(name):
    once = CGD_WITHOUT_ID.assign(**{name: CGD.id})
    assert is_same_as_cgd(load_table(once))
    endpoints = pd.concat([once, once.assign(days=CGD.days + 9)], ignore_index=True)
    assert_rejected(endpoints, "repeats a patient in rows 0, 1.*--id none")
    assert len(load_table(endpoints, id="none")) == 256
    assert_rejected(pd.concat([once, once[:1]]), "repeats a patient")


@pytest.mark.parametrize("copied", [128, 30, 4])
@pytest.mark.parametrize("format_id", [int, "K-{}".format])
def test_copies_show_an_identifier_of_any_name(copied, format_id):
    once = CGD_WITHOUT_ID.assign(kennung=CGD.id.map(format_id))
    twice = pd.concat([once, once[:copied]], ignore_index=True)
    assert_rejected(twice.assign(id=twice.index), "'kennung' repeats a patient")


@pytest.mark.parametrize("copies", [2, 3])
def test_a_duplicated_table_is_rejected_without_an_identifier(copies):
    stacked = pd.concat([CGD_WITHOUT_ID] * copies, ignore_index=True)
    assert_rejected(stacked, f"every row {copies} times. The copies are rows 128, 129.*--id none")
    assert len(load_table(stacked, id="none")) == 128 * copies
    assert len(load_table(stacked.assign(age=stacked.index % 90))) == 128 * copies
    assert len(load_table(stacked[["days", "infection", "arm"]])) == 128 * copies


def test_copies_are_found_in_a_long_table():
    rng = np.random.default_rng(1)
    once = pd.DataFrame({"days": rng.exponential(size=9000), "who": rng.permutation(9000)})
    once = once.assign(infection=once.who % 2, arm=np.where(once.who % 3, "placebo", "drug"))
    assert_rejected(pd.concat([once, once]), "'who' repeats a patient")


@pytest.mark.parametrize("name", ["pair", "litter", "site", "family_id", "household", "case.id"])
def test_small_clusters_are_not_repeated_patients(name):
    assert is_same_as_cgd(load_table(CGD.assign(**{name: CGD.index // 2})))


def test_households_that_are_censored_together_are_not_repeated_patients():
    homes = CGD_WITHOUT_ID.assign(home=CGD.id)
    assert len(load_table(pd.concat([homes, homes[homes.infection == 0]]))) == 128 + 84


def test_columns_that_only_resemble_a_repeated_identifier():
    within_centre = CGD.groupby("center").cumcount() + 1
    assert is_same_as_cgd(load_table(CGD_WITHOUT_ID.assign(patient=within_centre)))
    assert is_same_as_cgd(load_table(CGD_WITHOUT_ID.assign(SUBJID=CGD.index % 40, USUBJID=CGD.id)))
    assert is_same_as_cgd(
        load_table(CGD_WITHOUT_ID.assign(STUDYID="CGD-1", trial_id=CGD.center, hours=CGD.days * 24))
    )
    assert is_same_as_cgd(
        load_table(CGD_WITHOUT_ID.assign(patient=np.where(CGD.age > 9, "in", "out")))
    )
    assert is_same_as_cgd(
        load_table(CGD_WITHOUT_ID.assign(mrn=["NA", "", *CGD.id[4:].astype(str), "", "NA"]))
    )
    assert_rejected(
        CGD_WITHOUT_ID.assign(patient=within_centre).drop(columns="center"), "'patient' repeats"
    )
    assert_rejected(CGD_WITHOUT_ID.assign(mrn=["a ", *CGD.id[2:].astype(str), "a"]), "rows 0, 127")


def test_intervals_count_patients_under_any_standard_identifier():
    first = CGD_WITHOUT_ID.assign(subject=CGD.id, start=0, days=2, infection=0)
    table = load_table(
        pd.concat([first, CGD_WITHOUT_ID.assign(subject=CGD.id, start=2)]), start="start"
    )
    assert (len(table), table.count_patients()) == (256, 128)


def test_every_value_needs_a_role():
    trial = with_status("Alive", "Dead", "Died")
    assert_rejected(trial, "no stated role: 'Alive' .*'Died' .22 from row 0", event_value="Dead")
    assert_rejected(trial, "no stated role: 'Died'", event_value="Dead", censored_value="Alive")
    assert_rejected(trial, "--event-value", censored_value="Alive")
    assert_rejected(trial, "second role", event_value="Dead,Died", competing="died")
    assert_rejected(trial, "no value 'Deid'. Did you mean 'Died'", event_value="Dead,Deid")
    assert is_same_as_cgd(load_table(trial, event_value="dead,died"))
    assert load_table(trial, event_value="Dead", censored_value="others").event.sum() == 22
    assert_rejected(trial[trial.infection != "Alive"], "no stated role: 'Died'", event_value="Dead")


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ((1, 2), {"event_value": 2}),
        ((1, 2), {"censored_value": 1}),
        ((1, 0), {"censored_value": 1}),
        (("0", "1", "1.000", "01"), {}),
        (("0", "1", "2"), {"event_value": "2,1"}),
        (("no event", "event"), {"event_value": "event"}),
        (("progression-free", "PD"), {"event_value": "PD"}),
        (("alive", "dead"), {"event_value": "dead,relapsed", "competing": "transplant"}),
        (("NA", "dead"), {"event_value": "dead", "censored_value": "NA"}),
    ],
)
def test_roles_that_are_inferred_from_the_table(names, options):
    assert is_same_as_cgd(load_table(with_status(*names), **options))


def test_a_column_of_one_value():
    assert load_table(CGD.assign(infection="dead"), event_value="dead,relapsed").event.all()
    assert not load_table(CGD.assign(infection="alive"), event_value="dead").event.any()
    assert not load_table(CGD.assign(infection=1), event_value=2).event.any()
    assert_rejected(CGD.assign(infection="Died"), "no stated role", event_value="Dead")
    assert_rejected(CGD.assign(infection=1), "no value 'dead'", event_value="dead")


@pytest.mark.parametrize("names", [("NA", "1"), ("0", "1", "NA"), ("unknown", "1"), ("-9", "1")])
def test_an_unknown_outcome_is_not_censored(names):
    assert_rejected(with_status(*names), "no stated role", event_value=1, missing="999")


@pytest.mark.parametrize("name", ["censoring", "CENSOR", "os_cens", "Zensiert", "alive", "isAlive"])
def test_a_name_that_may_say_the_opposite(name):
    flipped, retained = CGD.assign(**{name: 1 - CGD.infection}), CGD.assign(**{name: CGD.infection})
    assert_rejected(flipped, f"--censor {name}.*--event-value 1", event=name)
    assert is_same_as_cgd(load_table(flipped, event=None, censor=name))
    assert is_same_as_cgd(load_table(retained, event=name, event_value=1))
    assert is_same_as_cgd(load_table(retained, event=name, censored_value="others"))


@pytest.mark.parametrize("name", ["no_event", "NotDead", "eventfree", "living"])
def test_a_name_that_denies_the_event(name):
    assert_rejected(CGD.assign(**{name: 1 - CGD.infection}), "1 may mean censored", event=name)


@pytest.mark.parametrize("name", ["placebo", "isControl", "control_arm"])
def test_an_arm_column_named_for_the_controls_needs_its_control(name):
    trial = CGD.assign(**{name: (CGD.arm == "placebo").astype(int)})
    assert_rejected(trial, "1 may mark the controls.*--control", arm=name, control=None)
    assert (load_table(trial, arm=name, control=1).treated == (CGD.arm != "placebo")).all()


def test_one_column_cannot_be_the_outcome_and_the_arm_or_the_time():
    assert_rejected(CGD, "--event and --arm both name", arm="Infection", control=None)
    assert_rejected(CGD, "--time and --event both name", time="infection")


def test_an_event_column_is_not_for_censor():
    assert_rejected(CGD.assign(died=CGD.infection), "Use `--event died", event=None, censor="died")


def test_competing_events_are_censored_but_keep_their_cause():
    trial = with_status(0, 1, 2, 3)
    table = load_table(trial, DATE_OPTIONS, competing="3,2")
    assert table.labels.causes == ("censored", "event", "3", "2")
    assert table.cause.tolist() == trial.infection.map({0: 0, 1: 1, 3: 2, 2: 3}).tolist()
    assert (table.event == (trial.infection == 1)).all()
    assert "competing, so censored: 2 (15 rows), 3 (15 rows)" in str(table.flow)
    assert table.take(slice(None, None, -1)).cause.tolist() == table.cause[::-1].tolist()
    for date in ("1988-12-01", "1989-06-06"):
        calendar_time = table.calendar.parse_time("cutoff", date)
        expected = table.cause * (trial.ended <= date).to_numpy()
        cut = table.cut(calendar_time)
        assert cut.cause.tolist() == expected[trial.enrolled <= date].tolist()
        assert sum(count_exclusions(cut.flow).values()) == (trial.enrolled > date).sum()
        assert cut.flow.outcomes[-1].rows == ((trial.enrolled <= date) & (trial.ended > date)).sum()


def test_where_counts_by_value_and_a_blank_is_missing():
    trial = CGD.assign(pop=[""] * 10 + ["IIT"] * 5 + ["ITT"] * 113)
    assert_rejected(trial, "Missing values in column 'pop', rows 0, 1", where="pop=ITT")
    flow = bfcox.bayes_factor(trial, **TIME_OPTIONS, where="pop=ITT", drop_missing=True).flow
    assert count_exclusions(flow) == {"pop = IIT": 5, "missing pop": 10}
    assert len(load_table(trial.assign(late=CGD.index >= 10), where="pop=ITT,late=true")) == 113
    flagged = CGD.assign(ITTFL=[""] * 10 + ["Y"] * 118)
    assert count_exclusions(load_table(flagged, where="ITTFL=Y").flow) == {"ITTFL is blank": 10}


def test_a_comma_in_where_separates_values_unless_only_the_whole_is_one():
    trial = CGD.assign(grade=CGD.index % 4, dose=np.array(["0,5", "2"])[CGD.index % 2])
    assert (
        len(load_table(trial, where="grade=1,0")) == len(load_table(trial, where="grade=0,1")) == 64
    )
    assert len(load_table(trial, where="dose=0,5")) == 64
    assert len(load_table(trial.assign(dose=trial.grade / 2), where="dose=1,5")) == 32
    assert_rejected(trial.query("grade > 0"), "no value '0'", where="grade=1,0")
    assert_rejected(trial.assign(dose=["0", "5", "0,5", "7"] * 32), "two ways", where="dose=0,5")


def test_a_misspelt_arm_is_counted_by_value():
    trial = CGD.assign(arm=["interferon", "placbo", *CGD.arm[2:]])
    assert "arm = placbo (1)" in str(
        bfcox.bayes_factor(trial, **TIME_OPTIONS, treated="interferon")
    )


@given(st.randoms(), st.booleans())
def test_the_rows_add_up(random, cut):
    def corrupt_column(column, value):
        return column.astype(object).mask(CGD.index.isin(random.sample(range(128), 12)), value)

    trial = CGD.assign(
        arm=corrupt_column(corrupt_column(CGD.arm, "other"), None),
        sex=corrupt_column(CGD.sex, None),
        ended=corrupt_column(CGD.ended, None),
        infection=corrupt_column(CGD.infection, None),
    )
    options = {"treated": "interferon", "where": "sex=male", "drop_missing": True}
    flow = load_table(trial, DATE_OPTIONS, **options, cutoff="1989-01-15" if cut else None).flow
    retained = trial.dropna().query("sex == 'male' and arm != 'other'")
    assert (flow.rows, flow.analysed) == (
        128,
        (retained.enrolled <= "1989-01-15").sum() if cut else len(retained),
    )
    assert count_exclusions(flow)["sex = female"] == (trial.sex == "female").sum()


@pytest.mark.parametrize("option", ["strata", "frailty", "categorical"])
def test_one_number_in_two_formats_is_rejected(option):
    padded = CGD.center.map("{:04}".format)
    assert is_same_as_cgd(load_table(CGD.assign(site=padded), **{option: "site"}))
    mixed = CGD.assign(site=padded.mask(CGD.index == 1, "204"))
    assert_rejected(mixed, r"0204 and 204 \(the first in rows 0 and 1", **{option: "site"})


@pytest.mark.parametrize(
    ("cells", "index"),
    [
        ({"id": "Total", "days": 30856, "infection": 44}, 128),
        ({"arm": "TOTAL", "infection": 44}, 128),
        ({"id": "Sum", "arm": "placebo", "infection": 30}, 128),
        ({"infection": 44}, 128),
        ({"id": "N = 128"}, 128),
        ({"enrolled": "date", "ended": "date", "days": "days", "infection": "0/1"}, 0),
        ({"age": "years"}, 0),
        ({"enrolled": "yyyy-mm-dd", "days": "(d)", "arm": "text"}, 0),
    ],
)
@pytest.mark.parametrize("base", [TIME_OPTIONS, DATE_OPTIONS])
def test_a_row_of_totals_or_units_is_named(cells, index, base):
    rows = CGD.to_dict("records")
    trial = pd.DataFrame([*rows[:index], cells, *rows[index:]], columns=CGD.columns, dtype=object)
    assert_rejected(trial, f"row {index} is no patient", base)
    table = load_table(trial, base, drop_missing=True)
    assert is_same_as_cgd(table)
    assert list(count_exclusions(table.flow).values()) == [1]


def test_a_marker_among_numbers_suggests_missing():
    trial = CGD.assign(age=["[Not Available]", *CGD.age[1:]])
    assert_rejected(
        trial, r"`--missing '\[Not Available\]'` and --drop-missing\.$", covariates="age"
    )
    assert (
        len(load_table(trial, covariates="age", missing="[Not Available]", drop_missing=True))
        == 127
    )
    assert_rejected(
        CGD.assign(stage=["1", "2", "3a", "3b"] * 32), "--categorical", covariates="stage"
    )


def test_an_empty_interval_is_left_out_unless_it_holds_an_event():
    trial = CGD.assign(start=CGD.days.where(CGD.index == 2, 0))
    assert count_exclusions(load_table(trial, start="start").flow) == {
        "censored in an empty interval": 1
    }
    assert_rejected(
        trial.assign(infection=1), "not before the end of follow-up in row 2 ", start="start"
    )
    assert_rejected(trial.assign(start=trial.start * 2), "after the end .* row 2 ", start="start")


def test_series_in_different_orders_are_rejected():
    with pytest.raises(bfcox.InputError, match="different indexes"):
        bfcox.bayes_factor(time=CGD.days.sort_values(), event=CGD.infection, arm=CGD.age > 9)
    men = CGD[CGD.sex == "male"]
    arm = pd.Series(np.where(men.arm == "placebo", 0, 1))
    result = bfcox.bayes_factor(time=men.days, event=men.infection, arm=arm)
    assert result.log_bf10 == bfcox.bayes_factor(men, **TIME_OPTIONS).log_bf10


def test_an_identifier_in_the_index_may_not_repeat():
    assert is_same_as_cgd(load_table(CGD.set_index("id")))
    assert_rejected(pd.concat([CGD, CGD[:1]]).set_index("id"), "'id' repeats a patient")


def test_a_look_carries_its_own_date_and_flow():
    result = bfcox.monitor(CGD, **DATE_OPTIONS, dates="1989-01-15,1989-08-01", cutoff="1989-05-01")
    assert result.analysis.notes == ("Data as known on 1989-01-15.",)
    assert count_exclusions(result.analysis.flow) == {
        "enrolled after 1989-01-15": (CGD.enrolled > "1989-01-15").sum()
    }
    assert "1989-05-01" not in str(result.analysis)
    replay = bfcox.monitor(CGD, **TIME_OPTIONS, looks="10").analysis
    assert count_exclusions(replay.flow) == {"not yet reached": 128 - replay.n}


def test_a_covariate_that_is_a_stratum_is_named_and_the_rest_are_estimated():
    options = TIME_OPTIONS | {"strata": "center"}
    result = bfcox.describe(CGD, **options, covariates="age,center")
    assert (
        result.cox.coefficients == bfcox.describe(CGD, **options, covariates="age").cox.coefficients
    )
    assert "Not estimable, being constant within each stratum: center." in str(result)


def test_control_characters_stay_out_of_the_output():
    trial = CGD.assign(arm=CGD.arm.replace("interferon", "\x1b[2Jdrug\x07"))
    assert r"\x1b[2Jdrug\x07" in str(bfcox.bayes_factor(trial, **TIME_OPTIONS))
