"""Turn probes into trials, and save each run as it ends."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, replace
from functools import partial

from lab.bisect.journal import Journal, Run
from lab.bisect.search.evidence import Probe
from lab.bisect.spaces.base import Space
from lab.environment.source.options import SourceOptions
from lab.errors import ConflictError, LabError, Skipped
from lab.result import EnvironmentFacts, Result
from lab.trial import Trial, run_trial
from lab.trial.pool import trial_pool


@dataclass(frozen=True)
class Conditions:
    """How refs are built and run. With no `source` they are wheels, or TVM is held still."""

    source: SourceOptions | None = None
    coverage: bool = False

    @property
    def name(self) -> str:
        toolchain = self.source and self.source.toolchain
        parts = (
            self.source and self.source.profile,
            toolchain and f"toolchain {toolchain.name}",
            self.coverage and "coverage",
        )
        return ", ".join(part for part in parts if isinstance(part, str))


@dataclass(frozen=True)
class Runner:
    space: Space
    journal: Journal
    conditions: Conditions = Conditions()

    def saved(self) -> list[Run]:
        return [run for run in self.journal.runs if run.way == self.conditions.name]

    def runs_of(self, ref: str) -> list[Run]:
        return [run for run in self.saved() if (run.ref, run.library) == (ref, None)]

    def run(self, probes: Sequence[Probe], group: str = "") -> list[Run]:
        way = self.conditions

        def save(probe: Probe, result: Callable[[], Result]) -> Run:
            blank = Run(ref=probe.ref, library=probe.library, way=way.name, group=group)
            return self.journal.add(*self._filled(blank, result))

        if len(probes) == 1 and not self.space.settings.scheduler:
            # In this thread, Ctrl-C stops a download or an image's build as well as a run.
            return [
                save(
                    probes[0], partial(run_trial, self._trial(probes[0], way), self.space.settings)
                )
            ]
        runs, faults = {}, []
        with trial_pool(self.space.settings) as submit:
            futures = {submit(self._trial(probe, way)): probe for probe in probes}
            for future in as_completed(futures):
                try:
                    runs[future] = save(futures[future], future.result)
                except LabError as fault:
                    # The others are still saved: each may have cost an hour.
                    faults.append(fault)
        if faults:
            raise faults[0]
        return [runs[future] for future in futures]

    def _trial(self, probe: Probe, way: Conditions) -> Trial:
        source = way.source and replace(way.source, library_from=probe.library)
        return replace(self.space.trial(probe.ref), source=source, coverage=way.coverage)

    def _filled(self, blank: Run, get: Callable[[], Result]) -> tuple[Run, str]:
        try:
            result = get()
        except ConflictError as conflict:
            if blank.ref in (self.space.good, self.space.bad):
                raise
            return blank.model_copy(update={"error": conflict.message}), ""
        if result.verdict == "skipped":
            raise Skipped(f"{result.case} cannot run here. {result.reason}")
        found = {
            "outcome": result.outcome,
            "error": None if result.outcome else _first_error(result.reason or ""),
            "build": result.build,
            "prepare_seconds": result.seconds.prepare,
            "run_seconds": result.seconds.run,
            "script_seconds": result.seconds.script,
            "peak_memory": result.peak_memory,
            "called": result.coverage,
            "environment": _flat(result.environment) if result.environment else {},
            "deviations": tuple(map(str, result.deviations)),
        }
        return blank.model_copy(update=found), result.output()


def _flat(facts: EnvironmentFacts) -> dict[str, str]:
    parts = {
        "TVM": facts.tvm.version,
        "TVM commit": facts.tvm.commit,
        "Library built from": facts.tvm.built_from,
        "Runtime": facts.runtime,
        "Device": facts.device,
        "Toolchain": facts.toolchain,
        **facts.model_dump(include={"python", "compiler", "llvm", "cuda"}),
        **facts.packages,
    }
    return {name: value for name, value in parts.items() if value}


def _first_error(reason: str) -> str:
    """The error alone, which is the same on every commit that has it."""
    return re.sub(r"^TVM \w+ does not build: | The log is .*", "", reason)
