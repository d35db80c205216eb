"""A real Dask scheduler and two workers, each a process of its own, on the loopback address.

Use it with `from tests.cluster import cluster`, and `with cluster.kill_busy_worker(): ...`.
"""

import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, client, workers):
        self.address = client.scheduler.address
        self._client, self._workers = client, workers

    @contextmanager
    def kill_busy_worker(self):
        """Kill the first worker that is seen with a task; fail if the block ends before that."""
        info = self._client.scheduler_info()["workers"]
        processes = {address: self._workers[worker["name"]] for address, worker in info.items()}
        finished, killed = threading.Event(), threading.Event()

        def poll_workers():
            while not finished.wait(0.005):
                for address, tasks in self._client.processing().items():
                    if tasks:
                        processes[address].kill()
                        killed.set()
                        return

        watcher = threading.Thread(target=poll_workers)
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
        assert killed.is_set(), "the run ended before a worker could be killed"


@pytest.fixture
def cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    directory = tmp_path_factory.mktemp("dask")
    scheduler_file = str(directory / "scheduler.json")

    def start_process(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            *LOOPBACK,
            "--scheduler-file",
            scheduler_file,
        ]
        return subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL)

    scheduler = start_process("scheduler", "--port", "0")
    workers = {
        name: start_process("worker", "--name", name, "--nthreads", "1", "--no-nanny")
        for name in ("first", "second")
    }
    try:
        with distributed.Client(
            scheduler_file=scheduler_file, timeout=60, set_as_default=False
        ) as client:
            client.wait_for_workers(2, timeout=60)
            yield Cluster(client, workers)
    finally:
        for process in (*workers.values(), scheduler):
            process.kill()
            process.wait()
