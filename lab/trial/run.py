"""Running a trial, and judging it."""

import re
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from lab import progress, state
from lab.case.fields import Verdict
from lab.case.model import Case, Signature
from lab.errors import InputError, Skipped, Unbuildable
from lab.outcome.frames import short_path
from lab.outcome.model import Outcome
from lab.outcome.signature import signature_of
from lab.outcome.triage import check_model_ending, triage
from lab.outcome.verdict import Judgement, judge
from lab.result import EnvironmentFacts, Result, Seconds, Tally, TvmFacts
from lab.runtime.gpu import Gpu
from lab.settings import Settings
from lab.trial import keep
from lab.trial.harness import Run
from lab.trial.prepare import Prepared, gpu_required, prepare
from lab.trial.setup import Setup, set_up
from lab.trial.spec import Trial

# Of several runs the most telling is reported: one reproduction makes it `reproduced`.
_RANK = {"reproduced": 0, "unbuildable": 1, "failed": 2, "skipped": 3, "passed": 4}
NEVER_SEEN = "The script passes, and its failure was never seen on any TVM, so this shows no fix."


@dataclass(frozen=True)
class _Attempt:
    run: Run
    outcome: Outcome
    judgement: Judgement
    written: Path | None


def run_trial(trial: Trial, settings: Settings) -> Result:
    """A fault of the machine is raised. Everything else is a verdict."""
    keep.require_new(trial.keep)
    started = time.monotonic()
    setup = set_up(trial, settings)
    try:
        prepared = prepare(setup)
        return run_prepared(prepared, time.monotonic() - started)
    except (Skipped, Unbuildable) as stop:
        return stopped(setup, stop, time.monotonic() - started)


def stopped(setup: Setup, stop: Skipped | Unbuildable, seconds: float = 0) -> Result:
    """The result of a trial that has no outcome."""
    return _result(
        setup,
        verdict=stop.kind,
        reason=" ".join(filter(None, (stop.message, stop.advice))),
        build_error=getattr(stop, "error", None),
        deviations=setup.deviations,
        seconds=Seconds(prepare=round(seconds, 2)),
    )


def run_prepared(
    prepared: Prepared, preparing: float = 0, warm: Callable[..., Run] | None = None
) -> Result:
    """`warm` stands for the `run` of a harness that is already open."""
    setup, trial = prepared.setup, prepared.setup.trial
    title = f"Running {trial.case.name} on TVM {setup.tvm.ref[:12]}"
    ways: dict[tuple[Verdict, Signature | None], list[str | None]] = defaultdict(list)
    with (
        keep.staging(trial.keep) as written,
        prepared.card() as card,
        progress.step(title, trial.repeat if trial.repeat > 1 else None) as step,
    ):
        started, told = time.monotonic(), None
        for number in range(trial.repeat):
            attempt = _attempt(prepared, card, warm, written and written / str(number))
            verdict, outcome = attempt.judgement.verdict, attempt.outcome
            failure = None if outcome.kind == "ok" else outcome.headline
            ways[verdict, signature_of(outcome)].append(failure)
            if told is None or _RANK[verdict] < _RANK[told.judgement.verdict]:
                told = attempt
            elif attempt.written:
                state.remove_tree(attempt.written)
            if trial.repeat > 1:
                step.advance()
        assert told is not None
        kept = keep.move(told.written, trial.keep) if told.written and trial.keep else ()
    tallies = [
        Tally(runs=len(failures), verdict=verdict, failure=failures[0])
        for (verdict, _), failures in ways.items()
    ]
    verdict, reason = told.judgement.verdict, told.judgement.reason
    is_news = verdict == "passed" and setup.may_be_fixed
    spec = trial.case.spec
    was_seen = spec.confirmed is not None and setup.signature == spec.signature
    if is_news and not was_seen:
        reason = "\n".join(filter(None, (NEVER_SEEN, reason)))
    return _result(
        setup,
        verdict=verdict,
        reason=reason,
        looks_fixed=is_news and was_seen,
        runs=trial.repeat,
        reproductions=sum(way.runs for way in tallies if way.verdict == "reproduced"),
        tallies=sorted(tallies, key=lambda way: way.runs, reverse=True),
        kept=kept,
        outcome=told.outcome,
        observed=signature_of(told.outcome),
        environment=_facts(prepared, told.run.facts, card),
        build=prepared.installed.build,
        deviations=prepared.deviations,
        seconds=Seconds(
            prepare=round(preparing, 2),
            run=round(time.monotonic() - started, 2),
            script=round(told.run.seconds, 4),
        ),
        peak_memory=told.run.peak_memory or None,
        coverage=tuple(sorted(map(short_path, told.run.coverage))),
        log=str(write_log(setup.settings, trial.case.name, told.run.output)),
        **triage(trial.case, told.outcome, told.run.output),
    )


def _attempt(
    prepared: Prepared, card: Gpu | None, warm: Callable[..., Run] | None, written: Path | None
) -> _Attempt:
    setup, trial = prepared.setup, prepared.setup.trial
    signature = setup.signature
    watch = [signature.output] if signature and signature.output else []
    with gpu_required(trial), ExitStack() as stack:
        start = warm or stack.enter_context(prepared.harness(card)).run
        run = start(setup.variant.script, watch=watch, coverage=trial.coverage, keep=written)
    outcome = prepared.outcome(run)
    check_model_ending(trial.case, outcome, run.output)
    judgement = judge(outcome, run.output, signature)
    if judgement.verdict == "unbuildable":
        _refuse_hiding(trial.case, setup.variant.script, run.facts.get("packages", ()))
    return _Attempt(run, outcome.led_by(judgement.by), judgement, written)


def _refuse_hiding(case: Case, script: str, packages: Collection[str]) -> None:
    """TVM did not import. If a file of the case hides a package from it, that is not its fault."""
    taken = {"tvm", "tvm_ffi", *sys.stdlib_module_names, *(x.replace("-", "_") for x in packages)}
    for module in sorted(taken):
        for name in (f"{module}.py", f"{module}/__init__.py"):
            if str(PurePosixPath(script).parent / name) in case.files:
                raise InputError(
                    f"{case.name}: its file {name} hides the package {module}, so TVM does not "
                    "import.",
                    "Rename the file.",
                )


def _result(setup: Setup, **found: Any) -> Result:
    signature = setup.signature
    if signature and found["verdict"] == "reproduced":
        signature = signature.replace(guess=False)
    return Result(
        case=setup.trial.case.name,
        variant=setup.variant.name,
        ref=setup.tvm.ref,
        tvm_date=setup.tvm.date,
        expected=setup.expected,
        stand_in=setup.variant.stand_in,
        signature=signature,
        **found,
    )


def _facts(prepared: Prepared, seen: dict[str, Any], card: Gpu | None) -> EnvironmentFacts:
    installed, runtime = prepared.installed, prepared.runtime
    commit = installed.commit or seen.get("tvm_commit")
    return EnvironmentFacts(
        runtime=runtime.name,
        image=runtime.locate(installed.layer) if runtime.name == "docker" else None,
        base=prepared.installed.base.pinned,
        device=prepared.setup.constraints.device,
        gpu=card,
        tvm=TvmFacts(
            version=seen.get("tvm_version"),
            commit=commit,
            built_from=installed.built_from or commit,
        ),
        packages=dict(sorted(seen.get("packages", {}).items())),
        toolchain=prepared.spec.toolchain,
        **{name: seen.get(name) for name in ("python", "compiler", "llvm", "cuda")},
    )


def write_log(settings: Settings, case: str, output: str) -> Path:
    """Each run gets a file of its own, which nothing overwrites."""
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
    name = re.sub(r"[^\w.-]", "_", case)[:80]
    path = settings.home / "logs" / name / f"{stamp}-{uuid.uuid4().hex[:6]}.log"
    state.write_atomic(path, output)
    return path
