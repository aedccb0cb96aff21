"""Running a plan, and giving its result."""

import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from lab import progress, state
from lab.case.fields import Verdict
from lab.case.model import Signature
from lab.errors import Skipped, Unbuildable
from lab.outcome.frames import short_path
from lab.outcome.signature import signature_of
from lab.outcome.triage import check_model_ending, triage
from lab.project.modules import explain_missing
from lab.result import EnvironmentFacts, Result, Seconds, Tally, TvmFacts
from lab.runtime.gpu import Gpu
from lab.settings import Settings, load_settings
from lab.trial import keep
from lab.trial.attempt import Attempt, Start, attempt, refuse_hidden_package
from lab.trial.checks import gpu_required
from lab.trial.harness import Execution, Invocation
from lab.trial.model import Plan, Setup
from lab.trial.prepare import Prepared, prepare
from lab.trial.publish import RawResult, publish, with_own_name

# Of several runs the most informative is reported: one reproduction makes it `reproduced`.
_RANK = {"reproduced": 0, "unbuildable": 1, "failed": 2, "skipped": 3, "passed": 4}
NEVER_SEEN = "The script passes, and its failure was never seen on any TVM, so this shows no fix."


def run(plan: Plan, settings: Settings | None = None) -> Result:
    """Install and run a plan on this machine. A fault of the machine is raised, not judged."""
    settings = settings or load_settings()
    return publish(
        with_own_name(run_raw(plan, settings), plan.setup.case), plan.setup.case, settings
    )


def run_raw(plan: Plan, settings: Settings) -> RawResult:
    """Like `run`, but it writes no log and hides no private value."""
    keep.require_new(plan.setup.trial.keep)
    started = time.monotonic()
    try:
        prepared = prepare(plan, settings)
        return run_prepared(prepared, time.monotonic() - started)
    except (Skipped, Unbuildable) as stop:
        result = stopped(plan.setup, stop, time.monotonic() - started)
        return RawResult(result.replace(spec=plan.spec.key, deviations=plan.deviations))


def stopped(setup: Setup, stop: Skipped | Unbuildable, seconds: float = 0) -> Result:
    """The result of a trial whose script never started."""
    return _result(setup, "skipped" if isinstance(stop, Skipped) else "unbuildable").replace(
        reason=" ".join(filter(None, (stop.message, stop.advice))),
        build_error=getattr(stop, "error", None),
        deviations=setup.deviations,
        seconds=Seconds(prepare=round(seconds, 2)),
    )


@dataclass(frozen=True)
class _Repeats:
    best: Attempt  # the one that is reported
    tallies: list[Tally]
    kept: tuple[str, ...]


def run_prepared(prepared: Prepared, preparing: float = 0, start: Start | None = None) -> RawResult:
    """Run the script `repeat` times and judge it. `start` reuses a container."""
    setup = prepared.setup
    with prepared.card() as card, gpu_required(setup.trial):
        started = time.monotonic()
        repeats = _repeat(setup, start or partial(_in_new_container, prepared, card))
        seconds = time.monotonic() - started
    best, spec = repeats.best, setup.case.spec
    execution, verdict, reason = best.execution, best.judgement.verdict, best.judgement.reason
    if verdict == "failed" and (lack := explain_missing(best.outcome, setup.date)):
        reason = lack if setup.signature is None else f"{reason}\n{lack}"
    is_news = verdict == "passed" and setup.may_be_fixed
    was_seen = spec.confirmed is not None and setup.signature == spec.signature
    if is_news and not was_seen:
        reason = "\n".join(filter(None, (NEVER_SEEN, reason)))
    result = _result(setup, verdict).replace(
        spec=prepared.spec.key,
        reason=reason,
        looks_fixed=is_news and was_seen,
        runs=setup.trial.repeat,
        reproductions=sum(way.runs for way in repeats.tallies if way.verdict == "reproduced"),
        tallies=repeats.tallies,
        kept=repeats.kept,
        outcome=best.outcome,
        tests=best.tests,
        observed=signature_of(best.outcome),
        environment=_facts(prepared, execution.facts, card),
        build=prepared.installed.build,
        deviations=prepared.deviations,
        seconds=Seconds(
            prepare=round(preparing, 2), run=round(seconds, 2), script=round(execution.seconds, 4)
        ),
        peak_memory=execution.peak_memory or None,
        coverage=tuple(sorted(map(short_path, execution.coverage))),
        **triage(setup.case, best.outcome, best.output),
    )
    return RawResult(result, best.output, execution.output_cut, best.under_pytest)


def _in_new_container(prepared: Prepared, card: Gpu | None, invocation: Invocation) -> Execution:
    with prepared.harness(card) as harness:
        return harness.run(invocation)


def _repeat(setup: Setup, start: Start) -> _Repeats:
    trial = setup.trial
    title = f"Running {trial.case.name} on TVM {setup.ref[:12]}"
    ways: dict[tuple[Verdict, Signature | None], list[str | None]] = defaultdict(list)
    best: tuple[Attempt, Path | None] | None = None
    with (
        keep.staging(trial.keep) as staging,
        progress.step(title, trial.repeat if trial.repeat > 1 else None) as step,
    ):
        for number in range(trial.repeat):
            written = staging and staging / str(number)
            how = Invocation((), signature=setup.signature, coverage=trial.coverage, keep=written)
            made = attempt(setup, start, how)
            verdict, outcome = made.judgement.verdict, made.outcome
            check_model_ending(trial.case, outcome, made.output)
            if verdict == "unbuildable":
                refuse_hidden_package(setup, made)
            failure = None if outcome.kind == "ok" else outcome.headline
            ways[verdict, signature_of(outcome)].append(failure)
            if best is None or _RANK[verdict] < _RANK[best[0].judgement.verdict]:
                best = made, written
            elif written:
                state.remove_tree(written)
            if trial.repeat > 1:
                step.advance()
        assert best, "a trial runs at least once"
        kept = keep.move(best[1], trial.keep) if best[1] and trial.keep else ()
    tallies = [
        Tally(runs=len(failures), verdict=verdict, failure=failures[0])
        for (verdict, _), failures in ways.items()
    ]
    return _Repeats(best[0], sorted(tallies, key=lambda way: way.runs, reverse=True), kept)


def _result(setup: Setup, verdict: Verdict) -> Result:
    signature = setup.signature
    if signature and verdict == "reproduced":
        signature = signature.replace(guess=False)
    return Result(
        case=setup.case.name,
        variant=setup.variant.name,
        ref=setup.ref,
        tvm_date=setup.date,
        verdict=verdict,
        expected=setup.expected,
        stand_in=setup.variant.stand_in,
        signature=signature,
    )


def _facts(prepared: Prepared, seen: dict[str, Any], card: Gpu | None) -> EnvironmentFacts:
    """`seen` is what the harness read inside the environment."""
    installed, runtime = prepared.installed, prepared.runtime
    commit = installed.commit or seen.get("tvm_commit")
    return EnvironmentFacts(
        runtime=runtime.name,
        image=runtime.locate(installed.layer) if runtime.name == "docker" else None,
        base=installed.base.pinned,
        device=prepared.setup.device,
        gpu=card,
        tvm=TvmFacts(
            version=seen.get("tvm_version"),
            commit=commit,
            built_from=installed.built_from or commit,
        ),
        packages=dict(sorted(seen.get("packages", {}).items())),
        toolchain=prepared.spec.toolchain,
        python=seen.get("python"),
        compiler=seen.get("compiler"),
        llvm=seen.get("llvm"),
        cuda=seen.get("cuda"),
    )
