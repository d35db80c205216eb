"""Running independent tasks on local cores or on a Dask cluster, and showing progress."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import Any

lazy import joblib
lazy import psutil
lazy from threadpoolctl import ThreadpoolController
lazy from tqdm import tqdm

from bfcox.base.errors import BfcoxError, InputError

_MAX_THREADS = 4  # more would mostly contend for the GIL


def run_tasks[Item, Outcome](
    function: Callable[[Item], Outcome],
    items: Sequence[Item],
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Outcome]:
    """Yield `function(item)` for each item, in order, whatever the number of workers.

    Workers are the local cores (all by default), or those of the Dask `scheduler`.
    """
    if scheduler is not None:
        return _run_on_dask(function, items, scheduler)
    worker_count = (os.cpu_count() or 1) if workers is None else workers
    if min(worker_count, len(items)) <= 1:
        return map(function, items)
    pool = joblib.Parallel(
        min(worker_count, len(items), worker_count if workers else joblib.cpu_count()),
        return_as="generator",
        initializer=_exit_with_parent,
        initargs=(os.getpid(),),
    )
    with _ignore_sigint():
        return pool(joblib.delayed(function)(item) for item in items)


def run_in_threads[Item, Outcome](
    function: Callable[[Item], Outcome], items: Sequence[Item]
) -> Iterator[Outcome]:
    """As `run_tasks`, in threads: for numpy work too short to justify starting processes."""
    with limit_blas_threads(), ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        yield from pool.map(function, items)


def _exit_with_parent(parent_pid: int) -> None:
    """Start a thread that exits this worker when its parent process ends, even by SIGKILL."""

    def wait_for_exit(process: psutil.Process) -> None:
        with suppress(psutil.Error):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    try:
        threading.Thread(
            target=wait_for_exit, args=[psutil.Process(parent_pid)], daemon=True
        ).start()
    except psutil.NoSuchProcess:
        os._exit(1)


@contextmanager
def _ignore_sigint() -> Iterator[None]:
    """Ignore SIGINT. Workers started in the block inherit this, so only the parent reports it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _run_on_dask[Item, Outcome](
    function: Callable[[Item], Outcome], items: Sequence[Item], scheduler: str
) -> Iterator[Outcome]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install distributed") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        pending = client.map(function, items, pure=False)[::-1]
        while pending:
            try:
                yield pending.pop().result()
            except (CancelledError, KilledWorker) as error:
                raise BfcoxError(f"The cluster at {scheduler} lost a task: {error}") from None


def track_progress[Item](items: Iterable[Item], total: int | None, label: str) -> Iterable[Item]:
    """Show a progress bar after two seconds, if stderr is a terminal or this is a notebook."""
    if not sys.stderr.isatty() and "ipykernel" not in sys.modules:
        return items
    return tqdm(items, label, total, leave=False, delay=2, mininterval=0.2)


def limit_blas_threads() -> AbstractContextManager[object]:
    """Limit BLAS to one thread. On small products, more add overhead and can change rounding."""
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


@cache
def _get_threadpool_controller() -> Any:
    return ThreadpoolController()
