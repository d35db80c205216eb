"""What differs between Linux, macOS and Windows in building and running a Stan program."""

import os
import platform
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bfcox.base.errors import EstimationError

# Variables set for the system's compiler are not passed to conda's.
_COMPILER_VARIABLES = {
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "MAKEFLAGS",
    "STAN_THREADS",
}
_COMPILERS = {"Darwin": "*-clang++", "Windows": "*-g++.exe"}


def is_windows() -> bool:
    return platform.system() == "Windows"


def get_executable_suffix() -> str:
    return ".exe" if is_windows() else ""


def get_conda_bin_directory(prefix: Path) -> Path:
    """The directory of a conda prefix that holds the compiler and CmdStan."""
    return prefix / "Library" / "bin" if is_windows() else prefix / "bin"


def list_conda_directories(prefix: Path) -> list[Path]:
    """What a conda prefix adds to the PATH. On Windows, make and its shell tools are MSYS2's."""
    msys = [prefix / "Library" / "usr" / "bin"] if is_windows() else []
    return [*msys, get_conda_bin_directory(prefix)]


def build_make_command(prefix: Path) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run a prefix's make with its compiler, unactivated."""
    environment = {
        name: value for name, value in os.environ.items() if name not in _COMPILER_VARIABLES
    }
    environment["PATH"] = build_search_path(list_conda_directories(prefix))
    if platform.system() == "Darwin":
        environment["SDKROOT"] = _find_apple_sdk()
    command = [shutil.which(f"make{get_executable_suffix()}", path=environment["PATH"]) or "make"]
    compiler = next(
        get_conda_bin_directory(prefix).glob(_COMPILERS.get(platform.system(), "*-c++")), None
    )
    # The prefix may hold a space, so a path is quoted.
    if compiler:
        # MSYS2's shell, which make runs on Windows, may not find the compiler by its name.
        command.append(f'CXX="{compiler.as_posix()}"' if is_windows() else f"CXX={compiler.name}")
    if not is_windows():  # there CmdStan has its own TBB, and TBB_INC is empty
        command.append('CXXFLAGS_TBB=-I "$(TBB_INC)"')
    return command, environment


def build_search_path(directories: Iterable[Path]) -> str:
    """The value of PATH with `directories` prepended."""
    return os.pathsep.join([*map(str, directories), os.environ.get("PATH", "")])


def format_make_path(path: Path, directory: Path) -> str:
    """`path` relative to `directory`: make rejects spaces, which common parents may contain."""
    try:
        return Path(os.path.relpath(path.resolve(), directory.resolve())).as_posix()
    except ValueError:  # they are on two drives
        return path.resolve().as_posix()


@contextmanager
def set_environment(**values: str) -> Iterator[None]:
    """Set environment variables for the duration of a block."""
    previous_values = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values.keys() - previous_values.keys():
            os.environ.pop(name, None)
        os.environ.update(previous_values)


def _find_apple_sdk() -> str:
    """The system's headers, which conda may not ship and its clang does not find by itself."""
    directories = [os.environ.get("SDKROOT", "")]
    with suppress(OSError):
        process = subprocess.run(["xcrun", "--show-sdk-path"], capture_output=True, text=True)
        directories.append(process.stdout.strip())
    for directory in directories:
        if directory and Path(directory).is_dir():
            return directory
    raise EstimationError(
        "Compiling a Stan program needs Apple's SDK, which was not found. Run"
        " `xcode-select --install`, or set SDKROOT to the SDK's directory."
    )
