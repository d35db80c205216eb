"""What holds for every command: exit codes, messages, and the safety of files."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

import bfcox
from bfcox.cli.commands import COMMANDS
from bfcox.data.examples import get_example_path

BFCOX = [sys.executable, "-m", "bfcox"]
FLAGS = ["--time", "weeks", "--event", "relapse", "--arm", "arm", "--control", "placebo"]


@pytest.fixture
def trial(tmp_path):
    return shutil.copy(get_example_path("freireich"), tmp_path / "trial.csv")


def test_help_loads_no_numerical_library():
    program = (
        "import contextlib, sys; from bfcox.cli.main import COMMANDS, main\n"
        "for command in [[], *([name] for name in COMMANDS)]:\n"
        "    with contextlib.suppress(SystemExit): main([*command, '--help'])\n"
        "print('loaded:', {'numpy', 'scipy', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    stdout = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert stdout.endswith("loaded: set()\n")
    assert all(f"usage: bfcox {name}" in stdout for name in COMMANDS)


def test_json_keys_match_the_result_attributes(cli, trial):
    payload = cli("test", trial, *FLAGS, "--json").json
    result = bfcox.bayes_factor(trial, time="weeks", event="relapse", arm="arm", control="placebo")
    for key in ("log_bf10", "log_bf10_error", "method", "sampler", "n", "events"):
        assert payload[key] == getattr(result, key)
    for key in ("median", "lower", "upper"):
        assert payload["posterior"][key] == getattr(result.posterior, key)
    assert "6-MP against placebo" in cli("test", trial, *FLAGS).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tset"], "Did you mean 'test'"),
        (["test"], "Give a file of patient data"),
        (["test", "absent.csv", *FLAGS], "No file absent.csv"),
        (["test", "--alternativ", "less"], "Did you mean '--alternative'"),
        (["test", "--prior"], "expected one argument"),
        (["test", "--hr", "2", "--ci", "1,4", "--plot", "plot.txt"], "must end in .png"),
        (["report", "-o", "board.pdf"], "must end in .html"),
        (["monitor", "--log", "log.json"], "needs the trial's --plan"),
    ],
)
def test_bad_input_exits_2_with_one_line(cli, arguments, message):
    result = cli(*arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


def test_an_input_is_never_overwritten(cli, trial, tmp_path):
    before = trial.read_bytes()
    (tmp_path / "link.html").symlink_to(trial)
    for command, flag in (("test", "--table"), ("report", "-o")):
        result = cli(command, trial, *FLAGS, flag, tmp_path / "link.html")
        assert (result.status, "is an input" in result.err) == (2, True)
    assert trial.read_bytes() == before


def test_formulas_in_labels_are_escaped_in_csv(cli, trial, tmp_path):
    trial.write_text(trial.read_text().replace("6-MP", "=1+1"))
    assert cli("test", trial, *FLAGS, "--table", tmp_path / "out.csv").status == 0
    row = pd.read_csv(tmp_path / "out.csv").iloc[0]
    assert (row.treated_name, row.cox_log_hr < 0) == ("'=1+1", True)


def assert_one_message_on_a_full_disk(directory, max_file_bytes, *arguments):
    result = subprocess.run(
        [*BFCOX, *arguments],
        cwd=directory,
        preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes)
        ),
        capture_output=True,
        text=True,
        env={"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "Cannot write" in result.stderr


def test_a_full_disk_leaves_the_old_output_and_no_traceback(trial, tmp_path):
    (tmp_path / "looks.csv").write_text("old")
    command = ["monitor", trial, *FLAGS, "--table", tmp_path / "looks.csv"]
    assert_one_message_on_a_full_disk(tmp_path, 200, *command)
    assert (tmp_path / "looks.csv").read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"looks.csv", "trial.csv"}


def test_a_pdf_plot_on_a_full_disk_gives_one_message(trial, tmp_path):
    assert_one_message_on_a_full_disk(tmp_path, 200, "test", trial, *FLAGS, "--plot", "plot.pdf")
    assert not (tmp_path / "plot.pdf").exists()


def test_a_full_disk_while_workers_run_gives_one_message(tmp_path):
    for number in range(8):
        (tmp_path / f"{number}.txt").write_text(f"A Cox model: HR 0.8{number} (95% CI 0.6-1.1).")
    command = ["mine", "*.txt", "--output", "out.csv", "--workers", "2"]
    assert_one_message_on_a_full_disk(tmp_path, 100, *command)


def test_cleaning_up_after_killed_workers_is_silent():
    program = (
        "from bfcox.cli.main import main; main();"
        "from joblib.externals.loky.backend import resource_tracker;"
        "resource_tracker.register('/bfcox-test-already-removed', 'semlock')"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_output_and_no_traceback(interruption, tmp_path):
    flags = "--n 600 --accrual 24 --median 12 --hr 1 --every 40 --runs 100000 --table out.csv"
    process = subprocess.Popen(
        [*BFCOX, "design", *flags.split(), "--workers", "2"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        start_new_session=True,
    )
    while not psutil.Process(process.pid).children():
        assert process.poll() is None
        time.sleep(0.05)
    time.sleep(1.5)
    # Ctrl-C signals the process group; SIGTERM is sent to the parent only.
    (os.killpg if interruption == signal.SIGINT else os.kill)(process.pid, interruption)
    assert process.communicate(timeout=30)[1] == "bfcox: interrupted\n"
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [])


def test_the_demo_runs_end_to_end(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("demo")
    assert "Stop for H1" in result.out
    assert "HR 0.61 (0.42 to 0.88)" in result.out
    assert (tmp_path / "bfcox-demo/monitor.png").read_bytes().startswith(b"\x89PNG")
    assert cli("demo", "--json").json["monitoring"]["decision"] == "H1"
