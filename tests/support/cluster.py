"""A real Dask cluster on loopback, started with the manual's commands."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

from tests.support import tools

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster(ExitStack):
    """Its processes get the folder and the variables of `lab`, and are killed when it closes."""

    def __init__(self, lab):
        super().__init__()
        self._lab = lab

    def start(self):
        port = tools.free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self._dask(self._lab, "scheduler", "--port", port)
        return self.address

    def add_worker(self, name):
        """A worker with an empty state of its own."""
        lab = self._lab.with_home(self._lab.cwd / name)
        return lab, self._dask(lab, "worker", self.address, "--nthreads", 1, "--no-nanny")

    def _dask(self, lab, *args):
        command = list(map(str, [sys.executable, "-m", "dask", *args, *LOOPBACK]))
        process = subprocess.Popen(command, env=lab.env, cwd=lab.cwd, start_new_session=True)
        self.callback(kill, process)
        return process


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
