"""Windows and macOS, mocked with the layout of conda-forge's packages."""

import os
import platform

import cmdstanpy.utils.cmdstan
import pytest

import bfcox
from bfcox.sampling.stan import platforms as systems
from bfcox.sampling.stan import runner, toolchain
from bfcox.sampling.stan.toolchain import Toolchain, find_toolchain, use_runtime_libraries

TOOLS = {
    "Windows": ["Library/usr/bin/make.exe", "Library/bin/x86_64-w64-mingw32-g++.exe"],
    "Darwin": ["bin/make", "bin/arm64-apple-darwin20.0.0-clang++"],
}


def write_script(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Mock an operating system, with nothing on the PATH and bfcox's CmdStan installed."""

    def mock_system(system):
        prefix = tmp_path / "Ann O'Neil" / "prefix"
        for tool in TOOLS[system]:
            write_script(prefix / tool)
        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(toolchain, "ensure_prefix", lambda: prefix)
        for name in ("CMDSTAN", "STAN_TBB", "SDKROOT", "MAKE"):
            monkeypatch.delenv(name, raising=False)
        for name in ("PATH", "HOME", "BFCOX_CACHE"):
            monkeypatch.setenv(name, str(tmp_path))
        return prefix

    return mock_system


def test_windows_finds_make_and_the_compiler_and_keeps_cmdstans_tbb(install):
    prefix = install("Windows")
    make, compiler = (prefix / tool for tool in TOOLS["Windows"])
    command, environment = systems.build_make_command(prefix)
    assert command == [str(make), f'CXX="{compiler}"']
    assert environment["PATH"].split(os.pathsep)[:2] == [str(make.parent), str(compiler.parent)]
    assert find_toolchain().cmdstan == prefix / "Library" / "bin" / "cmdstan"


def test_a_users_cmdstan_on_windows_may_have_the_make_of_rtools(install, tmp_path):
    install("Windows")
    write_script(tmp_path / "mingw32-make", 'echo "$1" > asked')
    Toolchain(tmp_path).run_make(tmp_path, ["target"])
    assert (tmp_path / "asked").read_text() == "target\n"


def test_cmdstanpy_on_windows_needs_no_cmdstan_of_its_own(install, tmp_path, monkeypatch):
    prefix, before = install("Windows"), dict(os.environ)
    write_script(program := tmp_path / "programs" / "model.exe")
    with pytest.raises(ValueError, match="No CmdStan installation"):
        cmdstanpy.utils.cmdstan.windows_tbb_path()
    path_entries = []

    def record_search_path(model, *arguments, **settings):
        path_entries.extend(os.environ["PATH"].replace(";", os.pathsep).split(os.pathsep))
        raise RuntimeError("reached the sampler")

    monkeypatch.setattr(runner, "compile_program", lambda name: program)
    monkeypatch.setattr(cmdstanpy.CmdStanModel, "sample", record_search_path)
    with pytest.raises(bfcox.EstimationError, match="reached the sampler"):
        runner.run_chains("model", {}, seed=1)
    assert str(prefix / "Library" / "bin") in path_entries  # tbb.dll and the C++ runtime
    assert dict(os.environ) == before


def test_a_users_own_executable_installs_nothing(install, tmp_path, monkeypatch):
    install("Windows")
    monkeypatch.setattr(toolchain, "ensure_prefix", lambda: pytest.fail("installed"))
    with use_runtime_libraries(tmp_path.parent / "theirs.exe"):
        assert "STAN_TBB" not in os.environ


def test_a_path_on_another_drive_stays_absolute(tmp_path, monkeypatch):
    def raise_drive_error(path, start):
        raise ValueError("path is on mount 'C:', start on mount 'D:'")

    monkeypatch.setattr(os.path, "relpath", raise_drive_error)
    assert systems.format_make_path(tmp_path / "a", tmp_path / "b") == (tmp_path / "a").as_posix()


def test_macos_gives_clang_apples_sdk(install, tmp_path, monkeypatch):
    prefix = install("Darwin")
    (sdk := tmp_path / "MacOSX.sdk").mkdir()
    write_script(tmp_path / "xcrun", f'[ "$1" = --show-sdk-path ] && echo "{sdk}"')
    command, environment = systems.build_make_command(prefix)
    assert command[:2] == [str(prefix / "bin" / "make"), "CXX=arm64-apple-darwin20.0.0-clang++"]
    assert environment["SDKROOT"] == str(sdk)
    monkeypatch.setenv("SDKROOT", str(tmp_path))
    assert systems.build_make_command(prefix)[1]["SDKROOT"] == str(tmp_path)


@pytest.mark.parametrize("has_xcrun", [True, False])
def test_macos_without_the_sdk_says_how_to_get_it(install, tmp_path, has_xcrun):
    install("Darwin")
    if has_xcrun:
        write_script(tmp_path / "xcrun", "exit 1")
    with pytest.raises(bfcox.EstimationError, match="xcode-select --install"):
        find_toolchain().run_make(tmp_path, [])
