"""One job of the local runtime, as a group of processes that cannot outlive lab."""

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

# A job gets this long after SIGTERM to end the processes that have left its group.
_NOTICE_SECONDS = 2
# Stops the job's process group once lab's end of a pipe closes, which no kill of lab can prevent.
_LIFELINE = (
    f'(trap "" TERM; read _ </dev/fd/"$0"; kill 0; sleep {_NOTICE_SECONDS}; kill -9 0) '
    '>/dev/null 2>&1 & exec "$@"'
)


class ProcessSession:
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
                break  # Only strays hold the pipes open.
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
    theirs, ours = os.pipe()
    pipe = subprocess.PIPE
    with (
        open(theirs, "rb"),
        open(ours, "wb"),
        subprocess.Popen(
            ["/bin/sh", "-c", _LIFELINE, str(theirs), *argv],
            env=env,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            pass_fds=[theirs],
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
            process.wait(_NOTICE_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
