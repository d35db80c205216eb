"""Installs conda-forge's CmdStan, which includes a compiler, into bfcox's cache."""

import asyncio
import os
import re
import shutil
import sys
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

lazy import rattler
lazy from filelock import FileLock
lazy from platformdirs import user_cache_dir

from bfcox.base.errors import EstimationError

CHANNEL = "conda-forge"
VERSION = "2.39"
_DISK_MEGABYTES = 950
# Written last, so a prefix without this file is an interrupted install.
_COMPLETION_MARKER = "bfcox-install-complete"


def get_cache_directory() -> Path:
    """The directory of CmdStan and compiled programs: BFCOX_CACHE, or the user's cache."""
    directory = os.environ.get("BFCOX_CACHE") or user_cache_dir("bfcox", appauthor=False)
    return Path(directory).expanduser().resolve()


def print_status(message: str) -> None:
    """Print a progress message to standard error."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def acquire_file_lock(target: Path) -> Iterator[None]:
    """Hold an inter-process lock for creating `target`; it is released if the process exits."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            yield
    except OSError as error:
        raise EstimationError(
            f"Stan could not be set up in {target.parent}: {error}. "
            "Set BFCOX_CACHE to a writable directory with 1 GB free."
        ) from error


def ensure_prefix() -> Path:
    """The conda prefix of bfcox's CmdStan, which is installed first if it is missing."""
    prefix = get_cache_directory() / f"cmdstan-{VERSION}"
    if not (prefix / _COMPLETION_MARKER).exists():
        with acquire_file_lock(prefix):
            if not (prefix / _COMPLETION_MARKER).exists():
                _install_cmdstan(prefix)
    return prefix


def _install_cmdstan(prefix: Path) -> None:
    downloads = prefix.with_name("downloads")
    if prefix.exists():
        shutil.rmtree(prefix)
    try:
        _run_to_completion(_download_and_link(prefix, downloads))
    except Exception as error:  # py-rattler's errors share no other base class
        cause = " ".join(str(error).split())
        raise EstimationError(
            f"CmdStan could not be installed from {CHANNEL} into {prefix}: {cause}. "
            "Check the network and the free disk space, then run `bfcox setup-stan`. "
            "Or set CMDSTAN to a CmdStan of your own."
        ) from error
    _escape_spaces_for_gcc(prefix)
    shutil.rmtree(downloads)
    (prefix / _COMPLETION_MARKER).touch()


async def _download_and_link(prefix: Path, downloads: Path) -> None:
    channel = os.environ.get("BFCOX_CONDA_CHANNEL") or CHANNEL
    packages = await rattler.solve(
        [channel],
        [f"cmdstan {VERSION}.*"],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(package.size or 0 for package in packages) / 1e6
    print_status(
        f"Installing CmdStan {VERSION} and a C++ compiler from {CHANNEL} into {prefix} "
        f"({megabytes:.0f} MB to download, about {_DISK_MEGABYTES} MB on disk). This happens once."
    )
    await rattler.install(
        packages, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty()
    )


def _run_to_completion(job: Coroutine[None, None, None]) -> None:
    """Run in a daemon thread: a notebook's own event loop is busy, and Ctrl-C must not wait."""
    future: Future[None] = Future()

    def run_job() -> None:
        try:
            future.set_result(asyncio.run(job))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run_job, daemon=True).start()
    future.result()


def _escape_spaces_for_gcc(prefix: Path) -> None:
    """conda writes the prefix unescaped into GCC's specs file, where a space ends an argument."""
    escaped = re.sub(r"([ %|\\])", r"\\\1", str(prefix))
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.write_bytes(specs.read_bytes().replace(os.fsencode(prefix), os.fsencode(escaped)))
