import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

from bfcox.cli.main import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The directory of real data and reference values, which may not be redistributed."""
    if not (SHARED / "reference").is_dir():
        pytest.skip("the directory ../shared, with real data and reference values, is absent")
    return SHARED


@pytest.fixture(scope="session")
def rscript():
    """Run R code and return what it prints."""
    check = ["Rscript", "-e", "library(survival); library(jsonlite)"]
    if shutil.which("Rscript") is None or subprocess.run(check, capture_output=True).returncode:
        pytest.skip("R with the packages survival and jsonlite is not installed")
    return lambda code: subprocess.check_output(["Rscript", "-e", code], text=True)


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} in JSON"))


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: `cli("test", path, "--json").json`."""

    def run_command(*arguments):
        status = main([str(argument) for argument in arguments])
        return CommandResult(status, *capsys.readouterr())

    return run_command
