"""However a table is saved or typed, the result is that of the clean one."""

import re

import numpy as np
import pandas as pd
import polars
import pyreadstat
import pytest

import bfcox
from bfcox.base.keywords import translate_flags

CGD = bfcox.example("cgd").assign(weight=lambda d: d.age * 101.25)
DATED = CGD.assign(enrolled=pd.to_datetime(CGD.enrolled), ended=pd.to_datetime(CGD.ended))
OPTIONS = {"event": "infection", "arm": "arm", "control": "placebo", "enrolled": "enrolled"}
TEXT = CGD.to_csv(index=False)


def compute_looks(data, **options):
    result = bfcox.monitor(
        data, **OPTIONS | ({} if "time" in options else {"end": "ended"}) | options
    )
    return [(x.date, x.n, x.events, round(x.log_bf10, 9)) for x in result.looks]


EXPECTED_LOOKS = compute_looks(CGD)


def save_text(tmp_path, text, encoding="utf-8"):
    (tmp_path / "trial.csv").write_bytes(text.encode(encoding))
    return tmp_path / "trial.csv"


def with_dates(style):
    return DATED.to_csv(index=False, date_format=style)


TEXT_VARIANTS = {
    "semicolons": CGD.to_csv(index=False, sep=";", decimal=","),
    "tabs": CGD.to_csv(index=False, sep="\t"),
    "spaces after commas": TEXT.replace(",", ", "),
    "spaces before commas": TEXT.replace(",", " ,"),
    "capitals": TEXT.upper(),
    "one label retyped": TEXT.replace("placebo", " Placebo.", 1),
    "windows": TEXT.replace("\n", "\r\n"),
    "old mac": TEXT.replace("\n", "\r"),
    "title": "CGD trial, final\n\nExported:,2020\n" + TEXT,
    "separator hint": "sep=,\n" + TEXT,
    "empty rows": TEXT.replace("\n", "\n\n", 3) + ",,,,\n  \n\n",
    "trailing separators": TEXT.replace("\n", ",\n"),
    "no last line end": TEXT.rstrip(),
    "yes and no": CGD.assign(infection=np.array(["No", "YES"])[CGD.infection]).to_csv(index=False),
    "true and false": CGD.astype({"infection": bool}).to_csv(index=False),
    "floats": CGD.astype({"infection": float}).to_csv(index=False, float_format="%.3e"),
    **{style: with_dates(style) for style in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d")},
    **{
        style: with_dates(style)
        for style in ("%d %b %Y", "%d%b%Y", "%d-%b-%y", "%B %d, %Y", "%Y%m%d")
    },
}


@pytest.mark.parametrize("name", TEXT_VARIANTS)
def test_text_variants_give_the_same_looks(name, tmp_path):
    assert compute_looks(save_text(tmp_path, TEXT_VARIANTS[name])) == EXPECTED_LOOKS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding, tmp_path):
    path = save_text(
        tmp_path, TEXT.replace("placebo", "placébo").replace("id,", "n°,", 1), encoding
    )
    named = encoding if encoding == "cp1252" else None
    assert compute_looks(path, control="Placébo", id="n°", encoding=named) == EXPECTED_LOOKS


@pytest.mark.parametrize(
    ("grouping", "mark"), [(",", "."), (".", ","), ("\u00a0", ","), ("'", ".")]
)
def test_grouped_thousands(grouping, mark, tmp_path):
    marks = str.maketrans({",": grouping, ".": mark})
    formatted = CGD.assign(
        days=CGD.days.mul(7).map("{:,}".format), weight=CGD.weight.map("{:,}".format)
    )
    formatted[["days", "weight"]] = formatted[["days", "weight"]].map(
        lambda text: text.translate(marks)
    )
    options = {**OPTIONS, "enrolled": None, "time": "days"}
    result = bfcox.bayes_factor(
        save_text(tmp_path, formatted.to_csv(index=False, sep=";")), **options
    )
    assert result.log_bf10 == bfcox.bayes_factor(CGD, **options).log_bf10


def test_an_ambiguity_error_names_the_option_that_resolves_it(tmp_path):
    path = save_text(tmp_path, "t;e;a\n1.200;1;0\n950;1;1\n2.100;0;1\n")
    with pytest.raises(bfcox.InputError, match=r"rows 2, 4.*`decimal="):
        bfcox.bayes_factor(path, time="t", event="e", arm="a")
    one, other = (
        bfcox.bayes_factor(path, time="t", event="e", arm="a", decimal=d)
        for d in ("point", "comma")
    )
    assert one.log_bf10 != other.log_bf10

    path = save_text(tmp_path, "in,out,e,a\n01/02/2020,03/04/2021,1,0\n02/02/2020,05/06/2021,1,1\n")
    options = {"enrolled": "in", "end": "out", "event": "e", "arm": "a"}
    with pytest.raises(bfcox.InputError, match=r"day or the month first.*`date_order="):
        bfcox.monitor(path, **options)
    assert str(bfcox.monitor(path, **options, date_order="mdy").looks[0].date) == "2021-03-04"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (TEXT.partition("\n")[0], "no data rows"),
        (TEXT[:-30], "cut off"),
        (TEXT.replace("placebo", "placebo,x", 1), "more cells than column names in row 3"),
        (TEXT.replace("1988-09-05", "1988-09-31"), "'ended' is not a date in row 3"),
        (TEXT.replace("1988-09-05", "1987-09-05"), "before 'enrolled'.* row 3"),
        (TEXT.replace(",age,", ",ARM,").replace(",arm,", ",Arm,"), "Several columns"),
        (TEXT + "Total,,,,,,44\n", "row 130"),
        ("\x00\x01PK", "not a text table"),
    ],
    ids=lambda value: re.sub(r"\W+", "-", value[-25:]),
)
def test_a_corrupt_file_is_reported(text, message, tmp_path):
    with pytest.raises(bfcox.InputError, match=translate_flags(message)):
        compute_looks(save_text(tmp_path, text))


def write_workbook(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["see the next sheet"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)


WRITERS = {
    "XLSX": lambda frame, path: (
        write_workbook(frame, path.with_suffix(".xlsx")),
        path.with_suffix(".xlsx").rename(path),
    ),
    "parquet": pd.DataFrame.to_parquet,
    "xpt": pyreadstat.write_xport,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_formats_with_their_dates_and_their_truncations(suffix, tmp_path):
    path = tmp_path / f"trial.{suffix}"
    WRITERS[suffix](DATED, path)
    assert compute_looks(path) == EXPECTED_LOOKS
    path.write_bytes(path.read_bytes()[:-1001])
    with pytest.raises(bfcox.InputError, match=r"Cannot read|cut off"):
        compute_looks(path)


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels_and_their_codes_both_work(suffix, tmp_path):
    coded = DATED.assign(arm=1 + (CGD.arm == "interferon"), infection=CGD.infection + 1)
    labels = {"arm": {1: "Placebo", 2: "Interferon"}, "infection": {1: "well", 2: "infected"}}
    WRITERS[suffix](coded, tmp_path / f"trial.{suffix}", variable_value_labels=labels)
    assert compute_looks(tmp_path / f"trial.{suffix}", event_value="infected") == EXPECTED_LOOKS
    assert compute_looks(tmp_path / f"trial.{suffix}", event_value=2, control=1) == EXPECTED_LOOKS


def test_frames_and_arrays():
    assert compute_looks(polars.from_pandas(DATED)) == EXPECTED_LOOKS
    assert compute_looks(DATED.convert_dtypes()) == EXPECTED_LOOKS
    assert compute_looks(DATED.convert_dtypes(dtype_backend="pyarrow")) == EXPECTED_LOOKS
    assert (
        compute_looks(
            DATED.astype({"arm": "category"}).assign(span=DATED.ended - DATED.enrolled), time="span"
        )
        == EXPECTED_LOOKS
    )
    assert compute_looks(DATED.to_dict("list")) == EXPECTED_LOOKS
    assert (
        compute_looks(DATED.assign(enrolled=DATED.enrolled.dt.tz_localize("Asia/Tokyo")))
        == EXPECTED_LOOKS
    )
    arrays = {"event": CGD.infection.to_numpy(), "arm": list(CGD.arm), "enrolled": CGD.enrolled}
    assert compute_looks(None, **arrays, end=DATED.ended) == EXPECTED_LOOKS
    with pytest.raises(bfcox.InputError, match="different indexes"):
        compute_looks(None, **arrays, end=DATED.ended.sort_values())


def test_the_input_frame_is_not_modified():
    frame = CGD.astype({"days": float})
    before = frame.copy()
    compute_looks(frame, time="days", time_unit="days", strata="center")
    pd.testing.assert_frame_equal(frame, before)


def test_aval_counts_the_first_day_as_1():
    adam = DATED.assign(AVAL=CGD.days + 1, ADT=DATED.ended, CNSR=1 - CGD.infection)
    options = {"event": None, "censor": "CNSR", "time_unit": "days"}
    assert (
        compute_looks(adam, **options, time="AVAL")
        == compute_looks(adam, **options, end="ADT")
        == EXPECTED_LOOKS
    )
    assert compute_looks(adam.drop(columns="ADT"), **options, time="AVAL") == EXPECTED_LOOKS
    assert compute_looks(adam.assign(AVAL=CGD.days), **options, time="AVAL") == EXPECTED_LOOKS
    assert (
        compute_looks(adam.assign(study_day=adam.AVAL), **options, time="study_day", first_day=1)
        == EXPECTED_LOOKS
    )
    with pytest.raises(bfcox.InputError, match="Check `time_unit`"):
        compute_looks(adam, **options | {"time_unit": "months"}, time="AVAL")


def test_reference_cdisc_calendar_monitoring(shared):
    options = {"censor": "CNSR", "arm": "TRTA", "control": "Placebo", "enrolled": "STARTDT"}
    options |= {"event": None, "treated": "Xanomeline High Dose"}
    path = shared / "data/survival/formats/adtte.xpt"
    by_date = compute_looks(path, **options, end="ADT")
    assert compute_looks(path, **options, time="AVAL", time_unit="days") == by_date
    table = pyreadstat.read_xport(path)[0].query("CNSR == 0 and TRTA != 'Xanomeline Low Dose'")
    assert [look[0] for look in by_date] == sorted(set(table.ADT))


def test_reference_the_unit_of_time_decides_when_the_prostate_trial_stops(shared):
    options = {"time": "dtime", "event": "event", "arm": "rx", "enrolled": "entry_date"}
    options |= {"control": "placebo", "treated": "1.0 mg estrogen"}
    file = shared / "data/survival/dated/prostate_byar.csv"
    result = bfcox.monitor(file, **options, time_unit="months")
    assert result.looks[-1].date.year > 1972
    assert result.analysis.n <= 253
    assert result.stopped_at.date.year == 1968
    assert bfcox.monitor(file, **options, time_unit="days").stopped_at is None


# (patients, treated patients, events), and the log HR with its SE, from R survival 3.5-3:
# coxph(Surv(time, status == 2) ~ I(sex == 2), lung, ties = ties)
# coxph(Surv(weeks, relapse) ~ I(arm == "placebo"), freireich, ties = ties)
# coxph(Surv(days, infection) ~ I(arm == "interferon"), cgd, ties = ties)
@pytest.mark.parametrize(
    ("name", "flags", "expected_counts", "expected_fits"),
    [
        (
            "lung",
            "--time time --event status --event-value 2 --arm sex --treated 2",
            (228, 90, 165),
            {"efron": [-0.531023538, 0.167178583], "breslow": [-0.530396575, 0.167180837]},
        ),
        (
            "freireich",
            "--time weeks --event relapse --arm arm --treated placebo",
            (42, 21, 30),
            {"efron": [1.572125149, 0.412396718], "breslow": [1.509191413, 0.409564406]},
        ),
        (
            "cgd",
            "--time days --event infection --arm arm --treated interferon",
            (128, 63, 44),
            {"efron": [-1.094022819, 0.334786807], "breslow": [-1.093977408, 0.334787023]},
        ),
    ],
)
def test_reference_cox_fits_of_examples(tmp_path, cli, name, flags, expected_counts, expected_fits):
    path = tmp_path / f"{name}.csv"
    bfcox.example(name).to_csv(path, index=False)
    for ties, expected in expected_fits.items():
        result = cli("test", path, *flags.split(), "--ties", ties, "--json").json
        assert (result["n"], result["treated"]["n"], result["events"]) == expected_counts
        assert [result["cox"]["log_hr"], result["cox"]["se"]] == pytest.approx(expected, abs=1e-6)


def test_reference_cox_fits_through_the_command_line(shared, cli):
    for row in pd.read_csv(shared / "reference/coxph.csv").itertuples():
        (event, value), (arm, treated) = (
            text.replace("'", "").split("==") for text in (row.event, row.group1)
        )
        flags = (
            ["--censor", event] if event == "CNSR" else ["--event", event, "--event-value", value]
        )
        flags += [
            "--time",
            row.time,
            "--arm",
            arm,
            "--treated",
            treated,
            "--drop-missing",
            "--json",
        ]
        controls = {"prostate": "placebo", "colon": "Obs", "actg175": "0", "adtte": "Placebo"}
        flags += [
            word
            for name, control in controls.items()
            if name in row.file
            for word in ("--control", control)
        ]
        flags += ["--competing", "1"] if "pbc" in row.file else []
        flags += ["--where", "etype=2"] if "colon" in row.file else []
        for ties in ("efron", "breslow"):
            output = cli("test", shared / "data/survival" / row.file, *flags, "--ties", ties).json
            assert (output["n"], output["treated"]["n"], output["events"]) == (
                row.n,
                row.n1,
                row.events,
            )
            expected = getattr(row, f"loghr_{ties}"), getattr(row, f"se_{ties}")
            assert (output["cox"]["log_hr"], output["cox"]["se"]) == pytest.approx(
                expected, abs=1e-6
            )


@pytest.mark.parametrize(
    ("unit", "convert_days"),
    [
        ("months", lambda days: (days / 30.4375).round(2)),
        ("months", lambda days: (days / 30.4375).round(6)),
        ("years", lambda days: (days / 365.25).astype("float32")),
        ("weeks", lambda days: (days / 7).round(1)),
    ],
)
def test_rounded_months_and_years_fall_on_their_own_dates(unit, convert_days):
    assert (
        compute_looks(CGD.assign(span=convert_days(CGD.days)), time="span", time_unit=unit)
        == EXPECTED_LOOKS
    )
    adam = CGD.assign(AVAL=convert_days(CGD.days * 1.01 + 1), ADT=CGD.ended)
    assert compute_looks(adam, time="AVAL", time_unit=unit) == EXPECTED_LOOKS


def test_aval_is_checked_against_adt_in_every_row_and_works_with_day_numbers():
    adam = CGD.assign(AVAL=CGD.days + 1, ADT=CGD.ended)
    with pytest.raises(bfcox.InputError, match="does not lead from 'enrolled' to 'ADT' in row 5 "):
        compute_looks(
            adam.assign(AVAL=adam.AVAL + (adam.index == 5)), time="AVAL", time_unit="days"
        )
    numbers = (DATED[["enrolled", "ended"]] - pd.Timestamp("1960-01-01")).map(
        lambda span: span.days
    )
    adam = adam.assign(enrolled=numbers.enrolled, ADT=numbers.ended)
    assert compute_looks(adam, time="AVAL") == compute_looks(adam, end="ADT")
    assert [look[1:] for look in compute_looks(adam, time="AVAL")] == [
        look[1:] for look in EXPECTED_LOOKS
    ]


@pytest.mark.parametrize("column", ["days", "infection", "ended"])
def test_custom_missing_markers_apply_in_every_format(column, tmp_path):
    code = pd.Timestamp("2099-12-31") if column == "ended" else 999.0
    coded = DATED.assign(**{column: DATED[column].mask(CGD.index % 9 == 0, code)})
    options = {"missing": "999,2099-12-31", "drop_missing": True}
    options |= {"time": "days", "time_unit": "days"} if column == "days" else {}
    for source in (coded, save_text(tmp_path, coded.astype({"days": float}).to_csv(index=False))):
        assert compute_looks(source, **options) == compute_looks(CGD[CGD.index % 9 > 0])


def test_unreliable_dates_are_rejected():
    swapped = [
        pd.Timestamp(day.year, day.day, day.month) if day.day <= 12 else f"{day:%d/%m/%Y}"
        for day in DATED.enrolled
    ]
    for enrolled, message in [
        (swapped, "swapped day and month"),
        (["1988-08", *CGD.enrolled[1:]], "lacks the day in row 0"),
        (DATED.enrolled.dt.strftime("%y%m%d").astype(int), "six digits"),
        (DATED.enrolled.dt.strftime("%m%d%y").astype(int), "six digits"),
    ]:
        with pytest.raises(bfcox.InputError, match=translate_flags(message)):
            compute_looks(CGD.assign(enrolled=enrolled), time="days", time_unit="days")
    with pytest.raises(bfcox.InputError, match="over 500 years"):
        compute_looks(CGD.assign(days=CGD.days * 86400), time="days", time_unit="days")
    assert (
        compute_looks(CGD.assign(enrolled=DATED.enrolled.dt.strftime("%d%b%Y:09:30:00")))
        == EXPECTED_LOOKS
    )


def test_an_event_column_that_says_censored_is_rejected(tmp_path):
    flipped = DATED.assign(infection=1 - CGD.infection)
    labels = {"infection": {0: "Event", 1: "Censored"}}
    pyreadstat.write_sav(flipped, tmp_path / "trial.sav", variable_value_labels=labels)
    for name in ("OS_CNSR", "is_censored"):
        with pytest.raises(bfcox.InputError, match="`censor="):
            compute_looks(flipped.rename(columns={"infection": name}), event=name)
    with pytest.raises(bfcox.InputError, match="`censor="):
        compute_looks(tmp_path / "trial.sav")
    assert compute_looks(tmp_path / "trial.sav", event=None, censor="infection") == EXPECTED_LOOKS
