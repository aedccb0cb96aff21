"""Running images/build on one commit, and telling the tree's faults from the machine's."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from lab import progress, state
from lab.build import failures, inputs
from lab.build.cache import INCLUDES, READ, BuildEntry, Timing
from lab.build.recipe import Profile, Recipe, scripts
from lab.errors import FREE_SPACE, MachineError, NetworkError, is_disk_full
from lab.runtime.protocol import Capacity, Exit, Job, Layer, Runtime, execute
from lab.text import from_output, last_lines

How = Literal["reused", "incremental", "full"]
# Rules of thumb for TVM's larger files. A build that still runs out is retried with less.
_MEMORY_PER_JOB = {"release": 2 << 30, "debug": 2 << 30, "quick": 1 << 30}
_DOES_NOT_BUILD, _NOT_QUICKLY = 3, 4  # as in images/build/steps.py
_SEED_CCACHE = (
    'test -e "$LAB_CCACHE/seeded" || cp -a "$LAB_SEED/." "$LAB_CCACHE"; : >"$LAB_CCACHE/seeded"'
)


def jobs_for(capacity: Capacity, profile: Profile = "release") -> int:
    return max(1, min(capacity.cpus, capacity.memory // _MEMORY_PER_JOB[profile]))


@dataclass(frozen=True)
class Tools:
    runtime: Runtime
    toolchain: Layer
    clang: Layer  # on top of the toolchain

    def layer_for(self, recipe: Recipe) -> Layer:
        return self.clang if recipe.profile == "quick" else self.toolchain

    def install_for(self, recipe: Recipe) -> Recipe:
        """Returns the recipe that can be followed: a release build can stand for a quick one."""
        self.runtime.ensure(self.toolchain)
        try:
            self.runtime.ensure(self.layer_for(recipe))
        except NetworkError as error:
            progress.notice(f"{error.message} Building with g++, which is slower.")
            return replace(recipe, profile="release")
        return recipe


@dataclass(frozen=True)
class Compiled:
    how: How
    profile: Profile  # the one that was followed in the end
    fields: dict[str, Any]  # of its record


@dataclass(frozen=True)
class Compilation:
    """Fills `entry` with the log and, if the tree builds, the archive."""

    tools: Tools
    recipe: Recipe
    entry: BuildEntry
    source: Path
    standard: int | None
    title: str
    scope: str | None  # whose private tree and ccache to use; None for the common ones

    def run(self) -> Compiled:
        if self.scope:
            self._seed_ccache()
        jobs = jobs_for(self.tools.runtime.capacity(), self.recipe.profile)
        while True:
            ended = self._execute(jobs)
            log = from_output(self.entry.log.read_bytes())
            starved = ended.code != 0 and (ended.oom or failures.ran_out_of_memory(log))
            if not starved or jobs == 1:
                break
            jobs //= 2
            progress.notice(f"The build ran out of memory; going on with {jobs} at a time.")
        if ended.code == 0:
            how: How = "full" if "lab: tree is new" in log else "incremental"
            return Compiled(how, self.recipe.profile, self._collect(jobs))
        self._blame_machine(ended, log, starved)
        error = failures.first_error(log)
        if ended.code == _NOT_QUICKLY:
            progress.notice(f"The quick build failed ({error}), so g++ takes over.")
            return replace(self, recipe=replace(self.recipe, profile="release")).run()
        return Compiled(
            "full", self.recipe.profile, {"error": error, "outside": list(inputs.ANY_BUILD_FILE)}
        )

    def _collect(self, jobs: int) -> dict[str, Any]:
        written = self.entry.folder / "facts.json"
        facts = json.loads(written.read_bytes())
        written.unlink()
        state.write_json(self.entry.folder / INCLUDES, facts["includes"])
        timing = Timing(jobs=jobs, share=facts["share"], seconds=facts["seconds"])
        hashes = self.entry.compress(self.entry.folder / "build.tar")
        state.write_json(self.entry.folder / READ, {"files": facts["read"]})
        outside = inputs.outside_patterns(facts["read"], facts["folders"], facts["probed"])
        return {"compiler": facts["compiler"], "timing": timing, "outside": outside, **hashes}

    def _volumes(self, scope: str | None) -> dict[str, str]:
        # An engine's volumes are seen by every state, and each must have its own.
        owner = (str(self.entry.home), scope)
        return {
            "tree": f"tree-{state.digest(owner, self.tools.toolchain.key, self.recipe.digest)}",
            "ccache": f"ccache-{state.digest(owner)}",
        }

    def _seed_ccache(self) -> None:
        """A job of its own, so that the tree's code never has the common ccache in reach."""
        volumes = {"seed": self._volumes(None)["ccache"]}
        volumes["ccache"] = self._volumes(self.scope)["ccache"]
        execute(self.tools.runtime, Job(self.tools.toolchain, _SEED_CCACHE, volumes=volumes))

    def _execute(self, jobs: int) -> Exit:
        plan = {**vars(self.recipe), "jobs": jobs, "standard": self.standard}
        job = Job(
            self.tools.layer_for(self.recipe),
            'exec python -B "$LAB_INPUT/build/main.py" 2>&1',
            {"build": scripts(), "source.tar": self.source, "plan.json": json.dumps(plan).encode()},
            volumes=self._volumes(self.scope),
            output=self.entry.folder,
            hermetic=True,
        )
        with self.entry.log.open("wb", buffering=0) as log, progress.step(self.title) as step:

            def watch(data: bytes) -> None:
                log.write(data)
                if counts := re.findall(rb"lab: progress (\d+)/(\d+)\n", data):
                    step.update(done=int(counts[-1][0]), total=int(counts[-1][1]))

            return execute(self.tools.runtime, job, watch, watch)

    def _blame_machine(self, ended: Exit, log: str, starved: bool) -> None:
        if starved:
            cause, remedy = "it ran out of memory", "Free some memory, or give Docker more"
        elif is_disk_full(log):
            cause, remedy = "the disk is full", FREE_SPACE
        elif fault := failures.machine_fault(log):
            cause, remedy = fault, "Check the machine with `lab doctor`"
        elif ended.code not in (_DOES_NOT_BUILD, _NOT_QUICKLY):
            cause = f"it stopped with exit code {ended.code}:\n{last_lines(log, 6)}"
            remedy = "Check the machine with `lab doctor`"
        else:
            return
        raise MachineError(
            f"{self.title} failed because {cause}",
            f"{remedy}, and run again: what was compiled is kept. The log is {self.entry.log}.",
        )
