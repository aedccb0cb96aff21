"""Lab's side of the harness in images/harness, which runs scripts inside an environment."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from lab.errors import MachineError, Skipped
from lab.outcome.events import read_events
from lab.outcome.parse import Ending
from lab.runtime.protocol import Session
from lab.text import last_lines, plain

# The harness stops a run itself. This is for when the script has stopped the harness.
_GRACE_SECONDS = 20
_OPTIONS: dict[str, Any] = {"watch": (), "coverage": False, "collect": (), "preload": ()}


@dataclass(frozen=True)
class Run:
    """One run of a script."""

    ending: Ending
    output: str
    seconds: float
    peak_memory: int = 0
    facts: dict[str, Any] = field(default_factory=dict)
    coverage: tuple[str, ...] = ()
    files: dict[str, bytes] = field(default_factory=dict)


class Harness:
    def __init__(
        self, session: Session, constant: dict[str, Any], commands: dict[str, list[str]]
    ) -> None:
        self._session, self._constant, self._commands = session, constant, commands
        self._pending, self._complaints = bytearray(), bytearray()

    def run(
        self,
        script: str,
        *,
        files: Mapping[str, bytes] | None = None,
        arguments: Sequence[str] = (),
        seconds: float | None = None,
        keep: Path | None = None,
        **options: Any,
    ) -> Run:
        """Run `script` with `files` laid over the case's, and bring back those in `collect`.

        `watch` are patterns to find even in output too long to keep. `preload` modules are
        imported once for all later runs, which changes their order and leaves out the
        interpreter's shutdown: confirm without it. `keep` gets every file that the script writes.
        """
        request = self._constant | _OPTIONS | options | {"keep": bool(keep)}
        request["seconds"] = seconds or request["seconds"]
        request["command"] = [*self._commands.get(script, [f"./{script}"]), *arguments]
        request["files"] = {name: base64.b64encode(x).decode() for name, x in (files or {}).items()}
        with self._session.time_limit(request["seconds"] + _GRACE_SECONDS):
            return self._ask(request, keep)

    def _ask(self, request: dict[str, Any], keep: Path | None) -> Run:
        self._session.send(json.dumps(request).encode() + b"\n")
        printed: list[str] = []
        for answer in self._answers():
            if "output" in answer:
                printed.append(answer["output"])
            elif "file" in answer and keep:
                _append(keep, answer["file"], base64.b64decode(answer["data"]))
            elif "end" in answer:
                return _finished(answer["end"], plain("".join(printed)), request["enforce"])
            elif "error" in answer.get("gpu", {}):
                raise Skipped(
                    f"The GPU is not usable inside the environment: {answer['gpu']['error']}.",
                    "Install the NVIDIA Container Toolkit, or use --runtime local.",
                )
        return self._lost(plain("".join(printed)), request["seconds"])

    def _answers(self) -> Iterator[dict[str, Any]]:
        searched = 0
        while True:
            while (end := self._pending.find(b"\n", searched)) >= 0:
                line, searched = bytes(self._pending[:end]), 0
                del self._pending[: end + 1]
                if line.startswith(b'{"'):
                    yield json.loads(line)
            searched = len(self._pending)
            del self._complaints[:-4000]
            if not self._session.receive(self._pending.extend, self._complaints.extend):
                return

    def _lost(self, output: str, seconds: float) -> Run:
        ended = self._session.wait()
        if ended.timed_out or ended.oom:
            return Run(Ending(limit="time" if ended.timed_out else "memory"), output, seconds)
        said = last_lines(self._complaints.decode(errors="replace"))
        raise MachineError(
            f"The run was cut off from outside, with exit code {ended.code}.\n{said}".strip(),
            "Run it again. If it repeats, the script may be killing its parent process; "
            "otherwise try `lab doctor`.",
        )


def _append(folder: Path, name: str, data: bytes) -> None:
    path = folder / name
    if path.resolve().is_relative_to(folder.resolve()):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(data)


def _lost_to_the_machine(end: dict[str, Any], shares_cgroup: bool) -> bool:
    """In a cgroup that others share, the kernel's victim may have been one of them."""
    if end["oom"] != "machine-memory" or end["limit"]:
        return False
    killed = any(failure.signal == "SIGKILL" for failure in read_events(end["events"]).unseen)
    return killed or (end["signal"] == 9 if shares_cgroup else end["code"] != 0)


def _finished(end: dict[str, Any], output: str, shares_cgroup: bool) -> Run:
    if _lost_to_the_machine(end, shares_cgroup):
        raise MachineError(
            "The machine ran out of memory before the script reached its own limit.",
            "Free some memory, run fewer --jobs, or give a --memory that the machine has.",
        )
    return Run(
        Ending(**{part.name: end[part.name] for part in fields(Ending)}),
        output,
        end["seconds"],
        end["peak_memory"],
        end["facts"],
        tuple(end["coverage"].splitlines()),
        {name: base64.b64decode(data) for name, data in end["files"].items()},
    )
