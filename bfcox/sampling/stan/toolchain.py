"""Finds a CmdStan and compiles Stan programs with it, each once."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

lazy from cmdstanpy.utils.cmdstan import make_command

from bfcox.base.errors import EstimationError
from bfcox.base.files import shipped, write_atomically
from bfcox.io.text import read_text
from bfcox.sampling.stan import platforms as systems
from bfcox.sampling.stan.install import (
    acquire_file_lock,
    ensure_prefix,
    get_cache_directory,
    print_status,
)

MIN_CMDSTAN_VERSION = (2, 37)  # cmdstanpy's own lower limit
_LOG_TAIL_LINES = 12
_INCLUDE = re.compile(r'^\s*#include\s*["<]?([^\s">]+)', re.MULTILINE)

Program = str | Path
"""The name of a program in bfcox's stan/ directory, or the path of a .stan file."""


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan directory; `prefix` is its conda prefix if bfcox installed it."""

    cmdstan: Path
    prefix: Path | None = None

    @property
    def version(self) -> str:
        makefile = (self.cmdstan / "makefile").read_text(encoding="utf-8")
        match = re.search(r"^CMDSTAN_VERSION\s*:=\s*(\S+)", makefile, re.MULTILINE)
        return match[1] if match else "0"

    def run_make(self, directory: Path, arguments: Sequence[str]) -> None:
        """Run make in `directory`, with conda's compiler if bfcox installed the CmdStan."""
        if self.prefix is None:
            command = [make_command()]  # on Windows, this may add RTools to the PATH
            environment = dict(os.environ)
        else:
            command, environment = systems.build_make_command(self.prefix)
        try:
            run = subprocess.run(
                [*command, *arguments],
                cwd=directory,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
        except OSError as error:
            raise self._build_error(str(error)) from error
        if run.returncode:
            raise self._build_error(run.stdout)

    def _build_error(self, log: str) -> EstimationError:
        advice = (
            f"Delete {self.prefix} and run `bfcox setup-stan` to install it afresh."
            if self.prefix
            else "It needs make and a C++ compiler. Set BFCOX_OWN_CMDSTAN=1 to let bfcox "
            "install a CmdStan that brings both."
        )
        log_tail = "\n".join(line[:200] for line in log.splitlines()[-_LOG_TAIL_LINES:])
        return EstimationError(
            f"The CmdStan in {self.cmdstan} could not compile a program. {advice}\n{log_tail}"
        )


def find_toolchain() -> Toolchain:
    """The user's CmdStan if it is recent enough, else ours, installed on first need."""
    if not os.environ.get("BFCOX_OWN_CMDSTAN") and (user_toolchain := _find_user_toolchain()):
        return user_toolchain
    prefix = ensure_prefix()
    return Toolchain(systems.get_conda_bin_directory(prefix) / "cmdstan", prefix)


def compile_program(program: Program) -> Path:
    """The CmdStan executable of `program`, compiled unless it is cached."""
    toolchain = find_toolchain()
    return build_program(program, toolchain, toolchain.cmdstan, systems.get_executable_suffix())


@contextmanager
def use_runtime_libraries(artifact: Path) -> Iterator[None]:
    """Let Windows find the DLLs of `artifact`; on other systems a binary stores their paths.

    cmdstanpy takes no environment, so os.environ is changed temporarily. STAN_TBB keeps cmdstanpy
    from searching its own CmdStan for TBB, which is an error if it has none.
    """
    if not systems.is_windows() or not artifact.is_relative_to(get_cache_directory()):
        yield
        return
    toolchain = find_toolchain()
    tbb = toolchain.cmdstan / "stan" / "lib" / "stan_math" / "lib" / "tbb"
    directories = [
        tbb,
        *(systems.list_conda_directories(toolchain.prefix) if toolchain.prefix else []),
    ]
    with systems.set_environment(PATH=systems.build_search_path(directories), STAN_TBB=str(tbb)):
        yield


def build_program(
    program: Program,
    toolchain: Toolchain,
    directory: Path,
    suffix: str,
    settings: Sequence[str] = (),
) -> Path:
    """Build `program` with the makefile in `directory`, cached under a hash of all inputs."""
    source = shipped("stan") / f"{program}.stan" if isinstance(program, str) else program
    included = sorted(find_included_files(source.name, source.parent, set()))
    texts = [read_text(source.parent / name) for name in (source.name, *included)]
    inputs = [str(toolchain.cmdstan), toolchain.version, str(directory), *texts]
    digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    stem = re.sub(r"\W", "_", source.stem, flags=re.ASCII)
    artifact = get_cache_directory() / "programs" / digest / f"{stem}{suffix}"
    if artifact.exists():
        return artifact
    with (
        acquire_file_lock(artifact),
        tempfile.TemporaryDirectory(prefix="bfcox-") as temporary_directory,
    ):
        if not artifact.exists():
            print_status(f"Compiling the Stan program {source.name}. This happens once.")
            for name, text in zip((f"{stem}.stan", *included), texts, strict=True):
                Path(temporary_directory, name).parent.mkdir(parents=True, exist_ok=True)
                Path(temporary_directory, name).write_text(text, encoding="utf-8")
            build_path = systems.format_make_path(Path(temporary_directory), directory)
            includes = f"STANCFLAGS=--include-paths={build_path}"
            toolchain.run_make(directory, [*settings, includes, f"{build_path}/{artifact.name}"])
            with write_atomically(artifact) as temporary_path:
                shutil.copy(Path(temporary_directory) / artifact.name, temporary_path)
    return artifact


def find_included_files(name: str, directory: Path, included: set[str]) -> set[str]:
    """Add to `included` the files under `directory` that file `name` includes, transitively."""
    for include_name in _INCLUDE.findall(read_text(directory / name)):
        inside = not Path(include_name).is_absolute() and ".." not in Path(include_name).parts
        if inside and include_name not in included and (directory / include_name).is_file():
            included.add(include_name)
            find_included_files(include_name, directory, included)
    return included


def _find_user_toolchain() -> Toolchain | None:
    """The newest usable CmdStan in the directories that cmdstanpy searches."""
    if configured_path := os.environ.get("CMDSTAN"):
        if not (Path(configured_path) / "makefile").is_file():
            raise EstimationError(
                f"CMDSTAN is set to {configured_path}, which is not a CmdStan directory. "
                "Correct it, or unset it to let bfcox install CmdStan."
            )
        directories = [Path(configured_path)]
    else:
        directories = [path.parent for path in Path.home().glob(".cmdstan/cmdstan-*/makefile")]
    candidates = [Toolchain(directory.resolve()) for directory in directories]
    usable = [
        toolchain for toolchain in candidates if _parse_version(toolchain) >= MIN_CMDSTAN_VERSION
    ]
    return max(usable, key=_parse_version, default=None)


def _parse_version(toolchain: Toolchain) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", toolchain.version)[:3])
