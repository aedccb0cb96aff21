"""Runs a plan and builds its result."""

import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from lab import progress, state
from lab.case.fields import Verdict
from lab.case.model import Signature
from lab.case.onnx import RUNNER, is_model
from lab.errors import Skipped, Unbuildable
from lab.outcome.frames import short_path
from lab.outcome.onnx import check_model_ending, classify, measurements, model_note, needs_locating
from lab.outcome.signature import signature_of
from lab.project.modules import explain_missing
from lab.result import EnvironmentFacts, Result, Seconds, Tally, TvmFacts
from lab.runtime.gpu import Gpu
from lab.settings import Settings, load_settings
from lab.trial import keep
from lab.trial.attempt import Attempt, Executor, attempt, check_no_shadowed_package
from lab.trial.checks import gpu_required
from lab.trial.harness import Execution, Invocation
from lab.trial.model import Plan, Setup
from lab.trial.prepare import Prepared, prepare
from lab.trial.publish import RawResult, publish, with_original_script_name
from lab.trial.reruns import WarmContainer, repeats_share_container

# Of several attempts, the lowest rank is reported, so one reproduction makes the trial
# `reproduced`.
_RANK = {"reproduced": 0, "unbuildable": 1, "failed": 2, "skipped": 3, "passed": 4}
NEVER_SEEN = "The script passes, and its failure was never seen on any TVM, so this shows no fix."


def run(plan: Plan, settings: Settings | None = None) -> Result:
    """Install a plan's environment on this machine, run the script, and return the result.

    A fault of the machine raises an error instead of becoming a verdict.
    """
    settings = settings or load_settings()
    return publish(
        with_original_script_name(run_raw(plan, settings), plan.setup.case),
        plan.setup.case,
        settings,
    )


def run_raw(plan: Plan, settings: Settings) -> RawResult:
    """Install and run a plan, and return the result without writing a log or hiding secrets."""
    keep.require_new(plan.setup.trial.keep)
    started = time.monotonic()
    try:
        prepared = prepare(plan, settings)
        return run_prepared(prepared, time.monotonic() - started)
    except (Skipped, Unbuildable) as stop:
        result = result_without_run(plan.setup, stop, time.monotonic() - started)
        return RawResult(result.replace(spec=plan.spec.key, deviations=plan.deviations))


def result_without_run(setup: Setup, stop: Skipped | Unbuildable, seconds: float = 0) -> Result:
    """Return the `skipped` or `unbuildable` result of a trial whose script never started."""
    return _base_result(setup, "skipped" if isinstance(stop, Skipped) else "unbuildable").replace(
        reason=" ".join(filter(None, (stop.message, stop.advice))),
        build_error=getattr(stop, "error", None),
        deviations=setup.deviations,
        seconds=Seconds(prepare=round(seconds, 2)),
    )


@dataclass(frozen=True)
class _Repeats:
    """The combined result of all the attempts of one trial."""

    best: Attempt  # the attempt that is reported
    tallies: list[Tally]
    kept: tuple[str, ...]
    install_seconds: float


def run_prepared(
    prepared: Prepared, prepare_seconds: float = 0, execute: Executor | None = None
) -> RawResult:
    """Run the script `repeat` times in an installed environment, and return the judged result.

    With `execute`, the attempts run in a container that the caller keeps open.
    """
    setup = prepared.setup
    with prepared.card() as card, gpu_required(setup.trial), ExitStack() as stack:
        started = time.monotonic()
        if not execute and setup.trial.repeat > 1 and repeats_share_container(prepared):
            execute = WarmContainer(prepared, card, stack).run
        execute = execute or partial(_in_new_container, prepared, card)
        repeats = _repeat(prepared.plan, execute)
        seconds = time.monotonic() - started - repeats.install_seconds
        of_model = _model_fields(prepared.plan, repeats.best, execute)
    best, spec = repeats.best, setup.case.spec
    execution, verdict, reason = best.execution, best.judgement.verdict, best.judgement.reason
    if verdict == "failed" and (missing := explain_missing(best.outcome, setup.date)):
        reason = missing if setup.signature is None else f"{reason}\n{missing}"
    if verdict == "passed" and is_model(setup.case):
        reason = "\n".join(filter(None, (reason, model_note(best.output)))) or None
    suggests_fix = verdict == "passed" and setup.may_be_fixed
    was_seen = spec.confirmed is not None and setup.signature == spec.signature
    if suggests_fix and not was_seen:
        reason = "\n".join(filter(None, (NEVER_SEEN, reason)))
    result = _base_result(setup, verdict).replace(
        spec=prepared.spec.key,
        **_comparison_fields(best),
        reason=reason,
        looks_fixed=suggests_fix and was_seen,
        runs=setup.trial.repeat,
        reproductions=sum(tally.runs for tally in repeats.tallies if tally.verdict == "reproduced"),
        tallies=repeats.tallies,
        kept=repeats.kept,
        outcome=best.outcome,
        tests=best.tests,
        observed=signature_of(best.outcome),
        environment=_environment_facts(prepared, execution.facts, card),
        build=prepared.installed.build,
        deviations=prepared.deviations,
        seconds=Seconds(
            prepare=round(prepare_seconds + repeats.install_seconds, 2),
            run=round(seconds, 2),
            script=round(execution.seconds, 4),
        ),
        peak_memory=execution.peak_memory or None,
        coverage=tuple(sorted(map(short_path, execution.coverage))),
        **of_model,
    )
    return RawResult(result, best.output, execution.output_cut, best.under_pytest)


def _comparison_fields(best: Attempt) -> dict[str, Any]:
    """Return the comparison with the report, and as the signature whatever matched."""
    match = best.match
    return {"comparison": match.comparison, "signature": match.signature} if match else {}


def _model_fields(plan: Plan, best: Attempt, execute: Executor) -> dict[str, Any]:
    """Return the fields that only a model's result has."""
    if not is_model(plan.setup.case):
        return {}
    fields = classify(best.outcome, best.output)
    if plan.locate_fault and needs_locating(fields, best.outcome):
        located = execute(Invocation(["-m", f"{RUNNER}.locate"], skip_shutdown=True)).output
        fields = classify(best.outcome, f"{best.output}\n{located}")
    return fields | measurements(best.output)


def _in_new_container(prepared: Prepared, card: Gpu | None, invocation: Invocation) -> Execution:
    def run_once() -> Execution:
        with prepared.harness(card) as harness:
            return harness.run(invocation)

    return prepared.with_compiler_if_wanted(run_once)


def _repeat(plan: Plan, execute: Executor) -> _Repeats:
    """Run all the attempts of a trial, count their endings, and keep the most informative one."""
    setup, trial = plan.setup, plan.setup.trial
    title = (
        f"Running {trial.case.name} on TVM {setup.ref[:12]}{' with a patch' * bool(trial.patch)}"
    )
    failures_by_ending: dict[tuple[Verdict, Signature | None], list[str | None]] = defaultdict(list)
    best: tuple[Attempt, Path | None] | None = None
    install_seconds = 0.0
    with (
        keep.staging(trial.keep) as staging,
        progress.step(title, trial.repeat if trial.repeat > 1 else None) as step,
    ):
        for number in range(trial.repeat):
            written = staging and staging / str(number)
            invocation = Invocation(
                (),
                signature=setup.signature,
                coverage=trial.coverage,
                trace_lines=plan.trace_lines,
                keep=written,
            )
            current = attempt(setup, execute, invocation)
            install_seconds += current.execution.install_seconds
            verdict, outcome = current.judgement.verdict, current.outcome
            check_model_ending(trial.case, outcome, current.output)
            if verdict == "unbuildable":
                check_no_shadowed_package(setup, current)
            failure = None if outcome.kind == "ok" else outcome.headline
            failures_by_ending[verdict, signature_of(outcome)].append(failure)
            if best is None or _RANK[verdict] < _RANK[best[0].judgement.verdict]:
                best = current, written
            elif written:
                state.remove_tree(written)
            if trial.repeat > 1:
                step.advance()
        assert best, "a trial runs at least once"
        kept = keep.move(best[1], trial.keep) if best[1] and trial.keep else ()
    tallies = [
        Tally(runs=len(failures), verdict=verdict, failure=failures[0])
        for (verdict, _), failures in failures_by_ending.items()
    ]
    tallies.sort(key=lambda tally: tally.runs, reverse=True)
    return _Repeats(best[0], tallies, kept, install_seconds)


def _base_result(setup: Setup, verdict: Verdict) -> Result:
    signature = setup.signature
    if signature and verdict == "reproduced":
        signature = signature.replace(guess=False)
    return Result(
        case=setup.case.name,
        variant=setup.variant.name,
        ref=setup.ref,
        patch=setup.trial.patch and setup.trial.patch.hash,
        tvm_date=setup.date,
        verdict=verdict,
        expected=setup.expected,
        stand_in=setup.variant.stand_in,
        signature=signature,
    )


def _environment_facts(
    prepared: Prepared, reported: dict[str, Any], card: Gpu | None
) -> EnvironmentFacts:
    """Describe a run's environment. `reported` has the versions that the harness found there."""
    installed, runtime = prepared.installed, prepared.runtime
    commit = installed.commit or reported.get("tvm_commit")
    return EnvironmentFacts(
        runtime=runtime.name,
        base=installed.base.pinned,
        device=prepared.setup.device,
        gpu=card,
        tvm=TvmFacts(
            version=reported.get("tvm_version"),
            commit=commit,
            built_from=installed.built_from or commit,
        ),
        packages=dict(sorted(reported.get("packages", {}).items())),
        toolchain=prepared.spec.toolchain,
        python=reported.get("python"),
        compiler=prepared.spec.lock.compiler,
        llvm=reported.get("llvm"),
        cuda=reported.get("cuda"),
    )
