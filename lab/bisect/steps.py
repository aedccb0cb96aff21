"""Group the runs of a bisect into the rows of its report."""

from lab.bisect.finding import Finding
from lab.bisect.journal import HARNESS_EPOCH, SavedRun
from lab.bisect.probers import Prober
from lab.bisect.search.evidence import Evidence, Probe
from lab.report.bisect.model import Step


def steps_of(finding: Finding) -> tuple[list[Step], list[Step]]:
    """Return the report's rows as two lists: the probes that count as evidence, and the hints.

    Each row combines all the runs of one ref in one environment.
    """
    judges: dict[int, Prober] = {}
    groups: dict[object, list[SavedRun]] = {}
    for prober, run in finding.runs:
        if run.number not in judges:
            judges[run.number] = prober
            # Wheel runs saved by an older lab release have no spec key, or one that was computed
            # differently, so the key is computed again here.
            is_old = run.harness != HARNESS_EPOCH and not run.profile
            spec = prober.runner.spec(run.ref) if is_old else None
            key = run.ref, run.library, run.coverage, run.profile, spec.key if spec else run.spec
            groups.setdefault(key, []).append(run)
    steps: list[Step] = []
    hints: list[Step] = []
    for runs in groups.values():
        first, prober = runs[0], judges[runs[-1].number]
        is_hint = first.library or first.coverage or first.ref not in prober.runner.space.graph
        (hints if is_hint else steps).append(_step(prober, runs))
    return steps, hints


def _step(prober: Prober, runs: list[SavedRun]) -> Step:
    first, evidence = runs[0], Evidence(required_reproductions=prober.required_reproductions())
    for run in runs:
        evidence.add(Probe(first.ref), prober.judge(run))
    state = evidence.state(first.ref) or "failed"
    toolchain = first.facts.toolchain if first.facts else None
    way = [first.profile, toolchain and f"toolchain {toolchain}", "coverage" * first.coverage]
    return Step(
        ref=first.ref,
        verdict=state,
        build=next((run.build for run in runs if run.build != "reused"), "reused"),
        seconds=sum(run.prepare_seconds + run.run_seconds for run in runs),
        runs=len(runs),
        reproductions=evidence.count(first.ref, "reproduced"),
        way=", ".join(filter(None, way)),
        library=first.library,
        detail="" if state == "reproduced" and not first.group else prober.detail(runs),
    )
