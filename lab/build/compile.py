"""Run images/build on one commit, and distinguish errors in TVM's code from machine faults."""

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
from lab.text import decode_output, last_lines

How = Literal["reused", "incremental", "full"]
# These are estimates for TVM's larger files. A build that still runs out of memory is retried with
# fewer jobs.
_MEMORY_PER_JOB = {"release": 2 << 30, "debug": 2 << 30, "quick": 1 << 30}
_DOES_NOT_BUILD, _QUICK_BUILD_FAILED = 3, 4  # exit codes from images/build/steps.py
_SEED_CCACHE = (
    'test -e "$LAB_CCACHE/seeded" || cp -a "$LAB_SEED/." "$LAB_CCACHE"; : >"$LAB_CCACHE/seeded"'
)


def jobs_for(capacity: Capacity, profile: Profile = "release") -> int:
    """Return how many compile jobs can run in parallel with these CPUs and this memory."""
    return max(1, min(capacity.cpus, capacity.memory // _MEMORY_PER_JOB[profile]))


@dataclass(frozen=True)
class Tools:
    """The runtime and the compiler layers that a build runs in."""

    runtime: Runtime
    toolchain: Layer
    clang: Layer  # on top of the toolchain

    def layer_for(self, recipe: Recipe) -> Layer:
        return self.clang if recipe.profile == "quick" else self.toolchain

    def install_for(self, recipe: Recipe) -> Recipe:
        """Install the compilers that `recipe` needs, and return the recipe to build with.

        If clang cannot be downloaded, a quick recipe falls back to the release profile.
        """
        self.runtime.ensure(self.toolchain)
        try:
            self.runtime.ensure(self.layer_for(recipe))
        except NetworkError as error:
            progress.notice(f"{error.message} Building with g++, which is slower.")
            return replace(recipe, profile="release")
        return recipe


@dataclass(frozen=True)
class Compiled:
    """The result of one compilation, whether or not it succeeded."""

    how: How
    profile: Profile  # the profile that was used, after any fallback
    fields: dict[str, Any]  # values for the build's `Record`


@dataclass(frozen=True)
class Compilation:
    """One compilation of TVM, which writes its log and, on success, its tar file into `entry`."""

    tools: Tools
    recipe: Recipe
    entry: BuildEntry
    source: Path
    standard: int | None
    title: str
    # The private scope whose build folder and ccache to use, or None for the common ones.
    scope: str | None

    def run(self) -> Compiled:
        """Compile TVM, halving the number of jobs whenever memory runs out.

        A quick build that may have failed only because of clang falls back to a release build.
        Raise MachineError if the machine is at fault.
        """
        if self.scope:
            self._seed_ccache()
        jobs = jobs_for(self.tools.runtime.capacity(), self.recipe.profile)
        while True:
            ended = self._execute(jobs)
            log = decode_output(self.entry.log.read_bytes())
            out_of_memory = ended.code != 0 and (ended.oom or failures.ran_out_of_memory(log))
            if not out_of_memory or jobs == 1:
                break
            jobs //= 2
            progress.notice(f"The build ran out of memory; retrying with {jobs} parallel jobs.")
        if ended.code == 0:
            how: How = "full" if "lab: tree is new" in log else "incremental"
            return Compiled(how, self.recipe.profile, self._collect(jobs))
        self._raise_if_machine_fault(ended, log, out_of_memory)
        error = failures.first_error(log)
        if ended.code == _QUICK_BUILD_FAILED:
            progress.notice(f"The quick build failed ({error}), so retrying with g++.")
            return replace(self, recipe=replace(self.recipe, profile="release")).run()
        return Compiled(
            "full", self.recipe.profile, {"error": error, "outside": list(inputs.ANY_BUILD_FILE)}
        )

    def _collect(self, jobs: int) -> dict[str, Any]:
        """Store a successful build's output in the cache entry, and return its record's fields."""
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
        # All lab homes that use an engine see its volumes, so each home needs its own names.
        owner = (str(self.entry.home), scope)
        return {
            "tree": f"tree-{state.digest(owner, self.tools.toolchain.key, self.recipe.digest)}",
            "ccache": f"ccache-{state.digest(owner)}",
        }

    def _seed_ccache(self) -> None:
        """Copy the common ccache into the private scope's ccache, the first time only.

        This is a separate job, so that untrusted build code never has access to the common ccache.
        """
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

    def _raise_if_machine_fault(self, ended: Exit, log: str, out_of_memory: bool) -> None:
        """Raise MachineError if the build failed because of the machine and not TVM's code."""
        if out_of_memory:
            cause, remedy = "it ran out of memory", "Free some memory, or give Docker more"
        elif is_disk_full(log):
            cause, remedy = "the disk is full", FREE_SPACE
        elif fault := failures.machine_fault(log):
            cause, remedy = fault, "Check the machine with `lab doctor`"
        elif ended.code not in (_DOES_NOT_BUILD, _QUICK_BUILD_FAILED):
            cause = f"it stopped with exit code {ended.code}:\n{last_lines(log, 6)}"
            remedy = "Check the machine with `lab doctor`"
        else:
            return
        raise MachineError(
            f"{self.title} failed because {cause}",
            f"{remedy}, and run again: what was compiled is kept. The log is {self.entry.log}.",
        )
