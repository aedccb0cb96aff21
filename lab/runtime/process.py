"""Run one job of the local runtime as a process group that cannot outlive lab."""

import os
import selectors
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial

from lab.runtime import owner
from lab.runtime.protocol import Exit, Sink

# After SIGTERM, a job has this long to end the processes that have left its process group.
_GRACE_SECONDS = 2
# This shell prefix kills the job's process group when lab's end of a pipe closes, which happens
# even if lab is killed with SIGKILL.
_DIE_WITH_LAB = (
    f'(trap "" TERM; read _ </dev/fd/"$0"; kill 0; sleep {_GRACE_SECONDS}; kill -9 0) '
    '>/dev/null 2>&1 & exec "$@"'
)


class ProcessSession:
    """The `Session` of the local runtime: a running job's process and its pipes."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._input = process.stdin
        self._expired = threading.Event()
        self._streams = selectors.PollSelector()
        self._streams.register(process.stdout, selectors.EVENT_READ, "stdout")
        self._streams.register(process.stderr, selectors.EVENT_READ, "stderr")

    def time_limit(self, seconds: float | None) -> AbstractContextManager[None]:
        return owner.deadline(seconds, partial(_stop_group, self._process), self._expired)

    def send(self, data: bytes) -> None:
        with suppress(BrokenPipeError):
            while data:
                data = data[os.write(self._input.fileno(), data) :]

    def receive(self, stdout: Sink, stderr: Sink) -> bool:
        while self._streams.get_map():
            ready = self._streams.select(timeout=0.5)
            if not ready and self._process.poll() is not None:
                break  # The job has ended, and only its orphaned children keep the pipes open.
            for stream, _ in ready:
                if data := os.read(stream.fd, 1 << 16):
                    (stdout if stream.data == "stdout" else stderr)(data)
                    return True
                self._streams.unregister(stream.fd)
        return False

    def wait(self) -> Exit:
        code = self._process.wait()
        return Exit(128 - code if code < 0 else code, self._expired.is_set())


@contextmanager
def spawn(
    argv: Sequence[str], env: Mapping[str, str], seconds: float | None = None
) -> Iterator[ProcessSession]:
    """Start `argv` in a new process group, and kill the group when the block ends.

    The group is also killed after `seconds`, or if lab dies.
    """
    read_end, write_end = os.pipe()
    pipe = subprocess.PIPE
    with (
        open(read_end, "rb"),
        open(write_end, "wb"),
        subprocess.Popen(
            ["/bin/sh", "-c", _DIE_WITH_LAB, str(read_end), *argv],
            env=env,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            pass_fds=[read_end],
            start_new_session=True,
        ) as process,
    ):
        kill = partial(_stop_group, process)
        try:
            session = ProcessSession(process)
            with owner.stoppable(kill), session.time_limit(seconds):
                yield session
        finally:
            kill()


def _stop_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
