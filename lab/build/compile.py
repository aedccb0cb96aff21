"""Running images/build on one commit, and telling the tree's faults from the machine's."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lab import progress, state
from lab.build import failures
from lab.build.cache import ARCHIVE, Entry
from lab.build.recipe import Recipe, scripts
from lab.errors import FREE_SPACE, MachineError, is_disk_full
from lab.runtime.protocol import Capacity, Exit, Job, Layer, Runtime, execute
from lab.text import last_lines

# A rule of thumb for g++ on TVM's larger files. A build that still runs out is retried with less.
_MEMORY_PER_JOB = 2 << 30
_DOES_NOT_BUILD = 3  # as in images/build/main.py
_SEED_CCACHE = (
    'test -e "$LAB_CCACHE/seeded" || cp -a "$LAB_SEED/." "$LAB_CCACHE"; : >"$LAB_CCACHE/seeded"'
)


def jobs_for(capacity: Capacity) -> int:
    return max(1, min(capacity.cpus, capacity.memory // _MEMORY_PER_JOB))


@dataclass(frozen=True)
class Compiled:
    how: Literal["incremental", "full"]
    error: str | None  # the first one, if the tree does not build


@dataclass(frozen=True)
class Compilation:
    """Fills `entry` with the log and, if the tree builds, the archive."""

    runtime: Runtime
    toolchain: Layer
    recipe: Recipe
    entry: Entry
    source: Path
    standard: int | None
    title: str
    scope: str | None  # whose private tree and ccache to use; None for the common ones

    def run(self) -> Compiled:
        self.runtime.ensure(self.toolchain)
        if self.scope:
            self._seed_ccache()
        jobs = jobs_for(self.runtime.capacity())
        while True:
            ended = self._execute(jobs)
            log = self.entry.log.read_text(errors="replace")
            starved = ended.code != 0 and (ended.oom or failures.ran_out_of_memory(log))
            if not starved or jobs == 1:
                break
            jobs //= 2
            progress.notice(f"The build ran out of memory; going on with {jobs} at a time.")
        if ended.code == 0 and (self.entry.folder / ARCHIVE).is_file():
            return Compiled("full" if "lab: tree is new" in log else "incremental", None)
        self._blame_machine(ended, log, starved)
        return Compiled("full", failures.first_error(log))

    def _volumes(self, scope: str | None) -> dict[str, str]:
        # An engine's volumes are seen by every state, and each must have its own.
        owner = (str(self.entry.home), scope)
        return {
            "tree": f"tree-{state.digest(owner, self.toolchain.key, self.recipe.digest)}",
            "ccache": f"ccache-{state.digest(owner)}",
        }

    def _seed_ccache(self) -> None:
        """A job of its own, so that the tree's code never has the common ccache in reach."""
        volumes = {"seed": self._volumes(None)["ccache"]}
        volumes["ccache"] = self._volumes(self.scope)["ccache"]
        execute(self.runtime, Job(self.toolchain, _SEED_CCACHE, volumes=volumes))

    def _execute(self, jobs: int) -> Exit:
        plan = {**vars(self.recipe), "jobs": jobs, "standard": self.standard}
        job = Job(
            self.toolchain,
            'exec python -B "$LAB_INPUT/build/main.py" 2>&1',
            {"build": scripts(), "source.tar": self.source, "plan.json": json.dumps(plan).encode()},
            volumes=self._volumes(self.scope),
            output=self.entry.folder,
        )
        with self.entry.log.open("wb", buffering=0) as log, progress.step(self.title) as step:

            def watch(data: bytes) -> None:
                log.write(data)
                if counts := re.findall(rb"(?m)^\[(\d+)/(\d+)\] ", data):
                    step.update(done=int(counts[-1][0]), total=int(counts[-1][1]))

            return execute(self.runtime, job, watch, watch)

    def _blame_machine(self, ended: Exit, log: str, starved: bool) -> None:
        if starved:
            cause, remedy = "it ran out of memory", "Free some memory, or give Docker more"
        elif is_disk_full(log):
            cause, remedy = "the disk is full", FREE_SPACE
        elif fault := failures.machine_fault(log):
            cause, remedy = fault, "Check the machine with `lab doctor`"
        elif ended.code != _DOES_NOT_BUILD:
            cause = f"it stopped with exit code {ended.code}:\n{last_lines(log, 6)}"
            remedy = "Check the machine with `lab doctor`"
        else:
            return
        raise MachineError(
            f"{self.title} failed because {cause}",
            f"{remedy}, and run again: what was compiled is kept. The log is {self.entry.log}.",
        )
