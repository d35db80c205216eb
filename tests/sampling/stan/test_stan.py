"""Real CmdStan, installed once for this file by the fixture `interrupted_install`."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from scipy import stats

import bfcox
from bfcox.sampling.stan.bridgestan_source import find_source
from bfcox.sampling.stan.install import get_cache_directory
from bfcox.sampling.stan.log_density import evaluate_log_density
from bfcox.sampling.stan.runner import sample_until_converged
from bfcox.sampling.stan.toolchain import compile_program, find_toolchain

PROGRAM = Path(__file__).with_name("normal.stan")
DATA = {"centre": [3.0, -1.0], "funnel": 0}
SETUP = [sys.executable, "-m", "bfcox", "setup-stan", "--no-compile"]
STAN_VARIABLES = ("BFCOX_CACHE", "BFCOX_OWN_CMDSTAN", "BRIDGESTAN", "CMDSTAN", "XDG_CACHE_HOME")


def use_home(patch, home):
    for name in STAN_VARIABLES:
        patch.delenv(name, raising=False)
    patch.setenv("HOME", str(home))


def start_process(command):
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.fixture(scope="module")
def interrupted_install(tmp_path_factory):
    """In a home with a space, kill an install half-way, then start two more at once."""
    home = tmp_path_factory.mktemp("stan") / "Ann O'Neil"
    home.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        use_home(patch, home)
        prefix = get_cache_directory() / "cmdstan-2.39"
        with start_process(SETUP) as killed:
            while killed.poll() is None and not (prefix / "bin").exists():
                time.sleep(0.1)
            killed.kill()
        completion_markers = list(prefix.glob("*complete"))
        processes = [start_process(SETUP), start_process(SETUP)]
        outputs = [(*process.communicate(), process.returncode) for process in processes]
    return home, killed.returncode, completion_markers, outputs


@pytest.fixture
def stan(interrupted_install, monkeypatch):
    use_home(monkeypatch, interrupted_install[0])


def test_an_interrupted_install_is_redone_by_just_one_of_two_processes(interrupted_install):
    home, killed_status, completion_markers, outputs = interrupted_install
    assert killed_status < 0 and not completion_markers
    for out, err, status in outputs:
        assert status == 0, err
        assert "CmdStan 2.39" in out and str(home) in out
    (announcement,) = [err for _, err, _ in outputs if err]
    assert "conda-forge" in announcement and str(home) in announcement and " MB " in announcement


def test_a_program_is_compiled_once_even_by_two_processes(stan, capsys):
    code = "import sys, pathlib, bfcox.sampling.stan.toolchain as t; t.compile_program(pathlib.Path(sys.argv[1]))"  # noqa: E501
    processes = [start_process([sys.executable, "-c", code, PROGRAM]) for _ in range(2)]
    messages = "".join(process.communicate()[1] for process in processes)
    assert [process.returncode for process in processes] == [0, 0], messages
    assert messages.count("Compiling") == 1
    assert compile_program(PROGRAM).is_file() and capsys.readouterr().err == ""


def test_draws_follow_the_posterior_and_the_seed(stan, capsys):
    first, again, other = (
        sample_until_converged(PROGRAM, DATA, checked=["mu"], seed=seed) for seed in (1, 1, 2)
    )
    assert first.variables["m"].shape == (4, 1000, 2, 2)
    assert first.variables["mu"].mean(axis=(0, 1)) == pytest.approx([3, -1], abs=0.07)
    assert first.select_scalars(["m"])["m[2, 1]"].mean() == pytest.approx(2, abs=0.07)
    assert np.array_equal(first.variables["m"], again.variables["m"])
    assert not np.array_equal(first.variables["m"], other.variables["m"])
    assert capsys.readouterr().out == ""


def test_chains_grow_until_they_have_the_effective_draws(stan):
    draws = sample_until_converged(PROGRAM, DATA, checked=["mu"], seed=1, draws=100, min_ess=2000)
    assert draws.log_density.shape[1] > 100


def test_a_funnel_is_an_error_that_gives_advice(stan):
    with pytest.raises(bfcox.EstimationError, match=r"did not converge: .*\. Try this\."):
        funnel = {**DATA, "funnel": 12}
        sample_until_converged(
            PROGRAM, funnel, checked=["m"], seed=1, draws=30, warmup=100, advice="Try this."
        )


def test_an_interrupt_that_reaches_python_alone_ends_the_chains(stan, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    compile_program(PROGRAM)
    code = (
        "import pathlib, signal, sys; from bfcox.sampling.stan.runner import run_chains;"
        "signal.signal(signal.SIGTERM, signal.default_int_handler);"
        f"run_chains(pathlib.Path(sys.argv[1]), {DATA}, seed=1, iter_warmup=10**7)"
    )
    with start_process([sys.executable, "-c", code, PROGRAM]) as python:
        while python.poll() is None and len(list(tmp_path.glob("bfcox-*/*.csv"))) < 4:
            time.sleep(0.05)
        chains = psutil.Process(python.pid).children()
        python.terminate()
        python.communicate(timeout=30)
    assert len(chains) == 4 and not any(chain.is_running() for chain in chains)


def test_data_that_the_program_rejects_are_an_error(stan):
    with pytest.raises(bfcox.EstimationError, match="funnel"):
        sample_until_converged(PROGRAM, {**DATA, "funnel": -1}, checked=["mu"], seed=1)


def check_log_density():
    points = np.random.default_rng(1).normal(size=(50, 7))
    # With its Jacobian, the lognormal is a Normal in log sigma.
    expected = stats.norm.logpdf(points, [3, -1, 0, 1, 2, 3, 4]).sum(axis=1)
    assert evaluate_log_density(PROGRAM, DATA, points) == pytest.approx(expected, rel=1e-13)
    with pytest.raises(bfcox.EstimationError, match="could not evaluate"):
        evaluate_log_density(PROGRAM, DATA, points[:1, :5])


def test_cmdstan_evaluates_a_batch_of_points(stan):
    check_log_density()


@pytest.mark.skipif(not find_source(), reason="needs `bfcox setup-stan --bridgestan`")
def test_bridgestan_gives_the_same_log_density():
    check_log_density()


def test_a_wrong_bridgestan_directory_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("BRIDGESTAN", str(tmp_path))
    with pytest.raises(bfcox.EstimationError, match="BRIDGESTAN is set to"):
        evaluate_log_density(PROGRAM, DATA, np.zeros((1, 7)))


def test_a_faulty_program_shows_the_compilers_message(stan, tmp_path):
    (tmp_path / "faulty.stan").write_text("parameters { real x } ")
    with pytest.raises(bfcox.EstimationError, match=r"(?s)could not compile.*Syntax error"):
        compile_program(tmp_path / "faulty.stan")


@pytest.mark.parametrize("named", [True, False])
def test_the_users_cmdstan_is_preferred(stan, monkeypatch, tmp_path, named):
    real = find_toolchain().cmdstan
    use_home(monkeypatch, tmp_path)
    if named:
        monkeypatch.setenv("CMDSTAN", str(real))
    else:
        (tmp_path / ".cmdstan").mkdir()
        (tmp_path / ".cmdstan" / "cmdstan-2.39.0").symlink_to(real)
    setup = bfcox.setup_stan(no_compile=True)
    assert (setup.cmdstan, setup.installed_by_bfcox) == (str(real.resolve()), False)
    assert not Path(setup.cache).parent.exists()


def test_a_cmdstan_that_is_too_old_is_ignored(stan, monkeypatch, tmp_path):
    (tmp_path / "makefile").write_text("CMDSTAN_VERSION := 2.30.1\n")
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    assert find_toolchain().version.startswith("2.39")


def test_a_wrong_cmdstan_directory_is_named(monkeypatch, tmp_path, cli):
    use_home(monkeypatch, tmp_path)
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    result = cli("setup-stan")
    assert result.status == 1 and "CMDSTAN is set to" in result.err


def test_no_network_gives_one_clear_message(monkeypatch, tmp_path, cli):
    use_home(monkeypatch, tmp_path)
    with socket.socket() as closed:  # bound, so that nobody else has the port, but not listening
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("BFCOX_CONDA_CHANNEL", f"http://127.0.0.1:{closed.getsockname()[1]}/c")
        result = cli("setup-stan")
    assert result.status == 1 and result.err.count("\n") == 1
    assert "Check the network" in result.err and "CMDSTAN" in result.err


def test_a_cache_that_cannot_be_written_is_named(monkeypatch, tmp_path, cli):
    use_home(monkeypatch, tmp_path)
    (tmp_path / "file").touch()
    monkeypatch.setenv("BFCOX_CACHE", str(tmp_path / "file" / "cache"))
    result = cli("setup-stan")
    assert result.status == 1 and "Set BFCOX_CACHE" in result.err
