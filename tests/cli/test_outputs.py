"""No output overwrites an input, an audit log or another output."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import bfcox
from bfcox.data.examples import get_example_path

CGD = get_example_path("cgd")
PLAN = """version = 2
enrolled = "enrolled"
end = "ended"
event = "infection"
arm = "arm"
control = "placebo"
prior = "prior.json"
design_prior = "hopes.json"
"""
LOOK = ("monitor", CGD, "--plan", "plan.toml", "--log", "log.json", "--cutoff")


@pytest.fixture(autouse=True)
def trial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plan.toml").write_text(PLAN)
    for name in ("prior.json", "hopes.json"):
        bfcox.describe_prior("normal(0, 0.8)", output=name)


def read_directory_contents():
    return {
        p.name: p.read_bytes() for p in Path().iterdir() if p.is_file() and "lock" not in p.name
    }


@pytest.mark.parametrize(
    "target", ["./log.json", "prior.json", "hopes.json", "soft", "hard", "plan.toml/x", ".", "old"]
)
def test_an_invalid_output_is_rejected_before_the_look_is_logged(cli, target):
    Path("soft").symlink_to("log.json")
    Path("hard").hardlink_to("prior.json")
    bfcox.monitor(CGD, plan="plan.toml", log="old", cutoff="1989-02-01")
    before = read_directory_contents()
    assert cli(*LOOK, "1989-03-01", "--table", target).status == 2
    assert read_directory_contents() == before


def test_no_command_and_no_function_replaces_a_log_or_a_plans_prior(cli):
    cli(*LOOK, "1989-03-01")
    Path("page.html").symlink_to("prior.json")
    before = read_directory_contents()
    assert "log" in cli("priors", "trials", "-o", "log.json").err
    with pytest.raises(bfcox.InputError, match="is an input"):
        bfcox.report(CGD, plan="plan.toml", output="page.html")
    assert read_directory_contents() == before


def test_a_rewritten_file_keeps_its_permissions(cli):
    cli(*LOOK, "1989-03-01", "--table", "looks.csv")
    Path("log.json").chmod(0o600)
    Path("looks.csv").chmod(0o664)
    assert cli(*LOOK, "1989-04-01", "--table", "looks.csv").status == 0
    assert [Path(name).stat().st_mode & 0o777 for name in ("log.json", "looks.csv")] == [
        0o600,
        0o664,
    ]


def test_a_link_to_the_log_shares_its_lock(cli):
    cli(*LOOK, "1989-03-01")
    Path("elsewhere").mkdir()
    Path("elsewhere/link.json").symlink_to("../log.json")
    bfcox.monitor(CGD, plan="plan.toml", log="elsewhere/link.json", cutoff="1989-04-01")
    assert len(json.loads(Path("log.json").read_text())["looks"]) == 2
    assert [path.name for path in Path("elsewhere").iterdir()] == ["link.json"]


def test_reading_a_log_creates_no_files(cli):
    cli(*LOOK, "1989-03-01")
    Path(".log.json.lock").unlink(missing_ok=True)
    before = sorted(Path().iterdir())
    bfcox.report(CGD, plan="plan.toml", log="log.json", cutoff="1989-03-01")
    assert sorted(Path().iterdir()) == before


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_workers_exit_when_their_parent_is_killed():
    code = (
        "import time; from bfcox.base.tasks import run_tasks\n"
        "for _ in run_tasks(time.sleep, [0, 0, 99, 99], 2): print(flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        workers = psutil.Process(parent.pid).children()
        parent.send_signal(signal.SIGKILL)

    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert len(workers) >= 2
    assert not any(map(is_running, workers))
