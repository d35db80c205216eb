"""One declaration makes the keyword, the flag, the plan key and their help."""

import inspect
import subprocess
import sys

import pytest

import bfcox
from bfcox.base.values import format_flag
from bfcox.cli.commands import COMMANDS
from bfcox.data.examples import get_example_path

CGD = get_example_path("cgd")
COLUMNS = {"time": "days", "event": "infection", "arm": "arm", "control": "placebo"}
FLAGS = [word for name, value in COLUMNS.items() for word in (format_flag(name), value)]
DATED = {**COLUMNS, "time": None, "enrolled": "enrolled", "end": "ended"}
PUBLIC_COMMANDS = [name for name, each in COMMANDS.items() if each.function_path in bfcox.__all__]


@pytest.mark.parametrize("name", PUBLIC_COMMANDS)
def test_signature_docstring_and_help_show_every_option(name, cli, capsys):
    command = COMMANDS[name]
    function = getattr(bfcox, command.function_path)
    assert set(inspect.signature(function).parameters) == set(command.options_class.declared)
    assert "Returns\n" in function.__doc__
    assert ">>> " in function.__doc__
    with pytest.raises(SystemExit):
        cli(name, "--help")
    help_text = capsys.readouterr().out
    for keyword, option in command.options_class.declared.items():
        assert f"\n{keyword} : " in function.__doc__
        assert format_flag(keyword) in help_text or not option.kw_only


def test_help_does_not_import_numpy():
    code = (
        "import sys\nfrom bfcox.cli.main import main\n"
        "try: main(['monitor', '--help'])\nfinally: assert 'numpy' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""


def test_a_plain_test_loads_no_scipy():
    code = (
        f"import sys\nfrom bfcox.cli.main import main\nmain({['test', str(CGD), *FLAGS]})\n"
        "assert 'scipy' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""


def test_an_error_names_the_keyword_in_python_and_the_flag_in_the_shell(cli):
    with pytest.raises(bfcox.InputError, match="`prior_odds` must be a number") as error_info:
        bfcox.bayes_factor(CGD, **COLUMNS, prior_odds=-1)
    assert "--" not in str(error_info.value)
    assert "--prior-odds must be" in cli("test", CGD, *FLAGS, "--prior-odds", "-1").err


def test_a_value_that_looks_like_a_flag_is_quoted_as_it_is():
    with pytest.raises(bfcox.InputError, match="no column '--time'"):
        bfcox.bayes_factor(CGD, **COLUMNS | {"time": "--time"})


def test_repeated_list_flags_are_concatenated_and_other_repeats_are_rejected(cli):
    repeated = cli("test", CGD, *FLAGS, "--strata", "center", "--strata", "sex", "--json").json
    assert repeated == cli("test", CGD, *FLAGS, "--strata", "center,sex", "--json").json
    result = cli("test", CGD, *FLAGS, "--alternative", "less", "--alternative", "greater")
    assert (result.status, "--alternative is given twice" in result.err) == (2, True)


def test_two_dashes_can_mark_a_missing_value(cli, tmp_path):
    trial = bfcox.example("cgd").astype({"days": object})
    trial.loc[3, "days"] = "--"
    trial.to_csv(tmp_path / "dashes.csv", index=False)
    result = cli(
        "test", tmp_path / "dashes.csv", *FLAGS, "--drop-missing", "--missing=--", "--json"
    )
    assert result.json["log_bf10"] == bfcox.bayes_factor(trial.drop(3), **COLUMNS).log_bf10


@pytest.mark.parametrize(
    ("verb", "options", "message"),
    [
        ("monitor", {"looks": "400,800,1,200"}, "`looks` must rise, but 1 follows 800"),
        ("bayes_factor", {"drop_missing": "no"}, "must be true or false"),
        ("bayes_factor", {"ties": "efron", "model": "gamma-process"}, "as Breslow does"),
        ("fit", {"ties": "efron", "model": "gamma-process"}, "as Breslow does"),
        ("bayes_factor", {"covariate_prior": "normal(0, 2)"}, "no use without `covariates`"),
        ("bayes_factor", {"covariates": "age", "frailty_prior": "half-normal(1)"}, "no use"),
        ("bayes_factor", {"sampler": "stan"}, "no use in an exact"),
        ("bayes_factor", {"baseline_rate": "banana"}, "must be a number"),
        ("monitor", {"off_schedule": True}, "no use without `log`"),
        ("sensitivity", {"max_events": 20}, "no use without `across_looks`"),
    ],
)
def test_misleading_or_unused_options_are_rejected(verb, options, message):
    with pytest.raises(bfcox.InputError, match=message):
        getattr(bfcox, verb)(CGD, **COLUMNS, **options)


def test_all_plan_keys_are_validated_and_other_commands_keys_are_allowed(tmp_path):
    plan = tmp_path / "plan.toml"
    columns = "".join(f'{name} = "{value}"\n' for name, value in COLUMNS.items())
    plan.write_text(f"version = 2\n{columns}n = 200\nwidths = [1, 2]\nhr = 0.7")
    assert bfcox.monitor(CGD, plan=plan).looks
    expected = bfcox.bayes_factor(CGD, **COLUMNS).log_bf10
    assert bfcox.bayes_factor(CGD, plan=plan).log_bf10 == expected
    assert bfcox.sensitivity(CGD, plan=plan).analysis.log_bf10 == expected
    for line, message in [("n = 'many'", "'n'"), ("frailty_prior = 'half-normal(1)'", "no use")]:
        plan.write_text(f"version = 2\n{columns}{line}")
        with pytest.raises(bfcox.InputError, match=message):
            bfcox.monitor(CGD, plan=plan)


def test_a_version_1_plan_accepts_values_that_version_2_rejects(tmp_path):
    plan = tmp_path / "plan.toml"
    columns = "".join(f'{name} = "{value}"\n' for name, value in DATED.items() if value)
    plan.write_text(f"version = 1\n{columns}looks = [30, 12]\nmodel = 'weibull'\nties = 'efron'")
    assert [look.events for look in bfcox.monitor(CGD, plan=plan).looks] == [12, 30]


def test_choices_are_case_insensitive_in_the_cli_and_in_python(cli):
    result = cli("test", CGD, *FLAGS, "--model", "Weibull", "--json").json
    assert result["log_bf10"] == bfcox.bayes_factor(CGD, **COLUMNS, model="WEIBULL").log_bf10


def test_shuffle_false_does_not_enable_looks():
    assert bfcox.sensitivity(CGD, **COLUMNS, shuffle=False).across_looks is None


def test_a_result_is_rejected_as_a_prior():
    earlier = bfcox.bayes_factor(CGD, **COLUMNS)
    with pytest.raises(bfcox.InputError, match=r"robust\(.*meta"):
        bfcox.bayes_factor(CGD, **COLUMNS, prior=earlier)


def test_the_prior_line_gives_its_hazard_ratio():
    text = str(bfcox.bayes_factor(CGD, **COLUMNS, prior="normal(0.75, 0.1)"))
    assert "median HR 2.12 (95% within 1.74 to 2.58)" in text


def test_a_trial_works_in_every_function_and_copies_its_source():
    frame = bfcox.example("cgd")
    trial = bfcox.Trial(frame, **DATED)
    frame["infection"] = 0
    for function in (bfcox.bayes_factor, bfcox.monitor, bfcox.sensitivity, bfcox.describe):
        assert function(trial).to_dict() == function(CGD, **DATED).to_dict()
    assert bfcox.fit(trial).events == bfcox.report(trial).analysis.events == 44
    extra_options = {"cutoff": "1989-04-01", "strata": "sex"}
    expected = bfcox.bayes_factor(CGD, **DATED, **extra_options).log_bf10
    assert bfcox.bayes_factor(trial, **extra_options).log_bf10 == expected
    with pytest.raises(bfcox.InputError, match="already sets `control`"):
        bfcox.bayes_factor(trial, control="interferon")
    with pytest.raises(bfcox.InputError, match="`control`"):
        bfcox.Trial(frame, **DATED | {"control": None})
