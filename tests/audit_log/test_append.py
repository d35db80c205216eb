"""Plans, and the log of real looks."""

import contextlib
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import bfcox
from bfcox.api.options.assumptions import AssumptionOptions
from bfcox.api.options.design import SolvingOptions
from bfcox.api.options.reading import PLAN_KEYS
from bfcox.base.keywords import translate_flags
from bfcox.data.examples import get_example_path

STORED = Path(__file__).parents[1] / "stored"
CGD = get_example_path("cgd")


@pytest.fixture
def plan(tmp_path):
    return Path(shutil.copy(STORED / "plan_v1.toml", tmp_path / "plan.toml"))


@pytest.fixture
def log(plan):
    """Two looks already logged."""
    path = plan.with_name("looks.json")
    for cutoff in ("1989-02-10", "1989-03-10"):
        bfcox.monitor(CGD, plan=plan, log=path, cutoff=cutoff)
    return path


def test_one_plan_drives_design_monitor_and_report(plan, cli):
    monitored = cli("monitor", CGD, "--plan", plan, "--json").json
    assert [look["events"] for look in monitored["looks"]] == [10, 13, 20, 44]
    designed = cli("design", "--plan", plan, "--hr", 0.5, "--json").json
    assert (designed["looks"], designed["scenarios"][0]["hr"]) == ([10, 13, 20, 44], 0.5)
    assert designed["hypotheses"] == monitored["hypotheses"] == {"h0": "HR = 1", "h1": "HR < 1"}
    assert "<h1>Interferon gamma in CGD</h1>" in bfcox.report(CGD, plan=plan).html
    assert bfcox.design(CGD, plan=plan, cutoff="1989-02-17").looks == (13, 20, 44)
    with pytest.raises(bfcox.InputError, match=r"nothing left to predict\. Stop for H1"):
        bfcox.design(CGD, plan=plan, cutoff="1989-03-10")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("upper = 20", "uper = 20", "unknown key 'uper'. Did you mean 'upper'"),
        ("upper = 20", "upper = 20\narm = 'x'", "sets 'arm' twice"),
        ("upper = 20", "upper = ", "not valid TOML"),
        ("upper = 20", "alpha = 0.025", "no threshold"),
        ("upper = 20", "drop_missing = 'false'", "true or false"),
        ("version = 1", "version = 3", "format version 3"),
    ],
)
def test_errors_in_a_plan_name_the_cause(plan, old, new, message):
    plan.write_text(plan.read_text().replace(old, new))
    with pytest.raises(bfcox.InputError, match=translate_flags(message)):
        bfcox.monitor(CGD, plan=plan)


def test_a_flag_cannot_override_the_plan(plan, log):
    with pytest.raises(bfcox.InputError, match="The plan sets 'upper'"):
        bfcox.monitor(CGD, plan=plan, upper=10)
    with pytest.raises(bfcox.InputError, match="move `strata` into the plan"):
        bfcox.monitor(CGD, plan=plan, log=log, strata="center")


def test_logged_looks_equal_the_calendar_looks(plan, log):
    result = bfcox.monitor(CGD, plan=plan, log=log, cutoff="1989-06-01")
    calendar = {
        x.date: x.log_bf10
        for x in bfcox.monitor(CGD, plan=plan, dates="1989-03-10,1989-06-01").looks
    }
    assert [x.log_bf10 for x in result.looks] == pytest.approx(
        [calendar[x.date] for x in result.looks]
    )
    assert (result.decision, result.stopped_at.number) == ("H1", 2)
    entry = json.loads(log.read_text())["looks"][-1]
    assert entry["software"]["bfcox"] == bfcox.__version__
    assert {len(entry[key]) for key in ("plan_sha256", "data_sha256", "file_sha256")} == {64}


def test_the_same_look_again_adds_nothing(plan, log):
    before = log.read_bytes()
    plan.write_bytes(b"\xef\xbb\xbf# retyped\r\n" + plan.read_bytes().replace(b"\n", b"\r\n"))
    result = bfcox.monitor(bfcox.example("cgd")[::-1], plan=plan, log=log, cutoff="1989-03-10")
    assert "nothing was added" in str(result)
    assert log.read_bytes() == before


def test_corrections_leave_logged_looks_as_they_were(plan, log):
    before = json.loads(log.read_text())["looks"]
    corrected = bfcox.example("cgd")
    corrected.loc[1, "infection"] = 0
    with pytest.raises(bfcox.InputError, match="already has a look on 1989-03-10"):
        bfcox.monitor(corrected, plan=plan, log=log, cutoff="1989-03-10")
    result = bfcox.monitor(corrected, plan=plan, log=log)
    assert [look.events for look in result.looks] == [10, 13, 43]
    assert json.loads(log.read_text())["looks"][:2] == before
    assert "1989-02-10" in bfcox.report(corrected, plan=plan, log=log).html
    with pytest.raises(bfcox.InputError, match="no look of"):
        bfcox.report(CGD, plan=plan, log=log)


def test_a_changed_plan_or_prior_file_or_log_is_rejected(plan, log, tmp_path):
    text, before = plan.read_text(), log.read_text()
    plan.write_text(text.replace("upper = 20", "upper = 10"))
    with pytest.raises(bfcox.InputError, match=r"plan has changed.*upper was 20"):
        bfcox.monitor(CGD, plan=plan, log=log)
    assert log.read_text() == before

    plan.write_text(text)
    for damaged, message in [
        (before.replace('"events": 13', '"events": 12'), "edited after look 2"),
        (before[:-40], "damaged"),
    ]:
        log.write_text(damaged)
        with pytest.raises(bfcox.InputError, match=translate_flags(message)):
            bfcox.monitor(CGD, plan=plan, log=log)
        assert log.read_text() == damaged

    plan.write_text(text.replace("normal(0, 1)", "prior.json"))
    bfcox.describe_prior("normal(0, 0.5)", output=tmp_path / "prior.json")
    bfcox.monitor(CGD, plan=plan, log=tmp_path / "other.json", cutoff="1989-02-10")
    bfcox.describe_prior("normal(0, 0.6)", output=tmp_path / "prior.json")
    with pytest.raises(bfcox.InputError, match="plan has changed"):
        bfcox.monitor(CGD, plan=plan, log=tmp_path / "other.json")


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_in_mid_write_loses_no_look(plan, log):
    before = log.read_bytes()
    program = (
        "import os, sys, bfcox;"
        "os.fsync = lambda file: (os.ftruncate(file, 99), os.kill(os.getpid(), 9));"
        "bfcox.monitor(sys.argv[1], plan=sys.argv[2], log=sys.argv[3])"
    )
    assert (
        subprocess.run([sys.executable, "-c", program, CGD, plan, log]).returncode
        == -signal.SIGKILL
    )
    assert log.read_bytes() == before
    assert len(bfcox.monitor(CGD, plan=plan, log=log).looks) == 3


def test_a_log_of_format_version_1_loads_and_accepts_a_new_look(plan, tmp_path):
    log = shutil.copy(STORED / "look_log_v1.json", tmp_path)
    assert "look 2 again" in str(bfcox.monitor(CGD, plan=plan, log=log, cutoff="1989-03-10"))
    result = bfcox.monitor(CGD, plan=plan, log=log)
    assert [look.events for look in result.looks] == [10, 13, 44]


def test_a_look_that_is_not_due_requires_off_schedule_and_is_marked(plan, log):
    with pytest.raises(
        bfcox.InputError, match=r"No planned look is due at 14 events.*`off_schedule`"
    ):
        bfcox.monitor(CGD, plan=plan, log=log, cutoff="1989-03-21")
    early = bfcox.monitor(CGD, plan=plan, log=log, cutoff="1989-05-01", off_schedule=True)
    assert early.not_reached == (44,)
    with pytest.raises(bfcox.InputError, match="No planned look"):  # it stood in for the third
        bfcox.monitor(CGD, plan=plan, log=log, cutoff="1989-06-01")
    assert "Look 3 was off the schedule" in bfcox.monitor(CGD, plan=plan, log=log).notes[-1]


def test_no_look_follows_the_last_and_none_has_a_mistyped_year(plan, tmp_path):
    plan.write_text(plan.read_text().replace("upper = 20", "upper = 20\nmax_events = 10"))
    options = {"plan": plan, "log": tmp_path / "looks.json"}
    with pytest.raises(bfcox.InputError, match="Check its year"):
        bfcox.monitor(CGD, **options, cutoff="1998-02-10")
    assert bfcox.monitor(CGD, **options, cutoff="1989-02-10").at_maximum
    with pytest.raises(bfcox.InputError, match="The trial ended at look 1"):
        bfcox.monitor(CGD, **options, off_schedule=True)


@pytest.mark.parametrize("value", ["3", "[[1], 2]", "{a = 1}", "true", "''", "1988-01-01"])
def test_a_value_of_the_wrong_kind_is_an_input_error(plan, value):
    text = plan.read_text()
    for key in PLAN_KEYS:
        lines = [line for line in text.splitlines() if not line.startswith(f"{key} =")]
        plan.write_text("\n".join([f"{key} = {value}", *lines]))
        with contextlib.suppress(bfcox.InputError):
            if key in AssumptionOptions.declared | SolvingOptions.declared:
                assert bfcox.design(plan=plan, **{"runs": 20} if key != "runs" else {}).scenarios
            else:
                assert bfcox.sensitivity(CGD, plan=plan).curves


def test_prediction_uses_the_logged_looks(plan, tmp_path):
    options = {"plan": plan, "log": tmp_path / "looks.json", "cutoff": "1989-03-21"}
    assert bfcox.monitor(CGD, **options).decision == "continue"  # it missed the peak of 10 March
    assert bfcox.design(CGD, **options).looks == (20, 44)
