"""From a finding to the report: why the answer is what it is, and what else the runs showed."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from lab.bisect.confirm import besides_tvm
from lab.bisect.finding import Finding
from lab.bisect.journal import SavedRun
from lab.bisect.spaces import Space
from lab.bisect.steps import steps_of
from lab.case.model import Signature
from lab.case.private import public_words
from lab.errors import NetworkError, Unbuildable
from lab.outcome.excerpt import excerpt, matched_lines
from lab.project.quirks import is_lockstep
from lab.project.releases import PROJECT
from lab.report.bisect.model import BisectReport, Suspect, abbreviate
from lab.text import counted, listed
from lab.trial.publish import hide_in_signature

_OUTPUT_LINES, _MOST_MATCHED = 30, 3
_QUICK_ONLY = (
    "This answer rests on quick builds alone, as --profile quick asks. A release build, which is "
    "what `lab run` uses by default, may behave differently."
)
_Parts = dict[str, str | None]


def report_of(finding: Finding, asked: Space) -> BisectReport:
    """The command names the ends of `asked` by what they resolved to, since a branch moves."""
    prober, answer = finding.prober, finding.answer
    if answer.status == "no-change":
        _check_ends_build(finding)
    request, space = prober.request, prober.runner.space
    is_fix = space.is_older(answer.bad, answer.good)
    in_order = -1 if is_fix else 1
    before, after = (answer.good, answer.bad)[::in_order]
    runs = [
        next((run for run in finding.proved_by.runner.runs_of(ref) if run.facts), None)
        for ref in (before, after)
    ]
    old, new = (_tvm_and_the_rest(run) for run in runs)
    tvm, rest = (_side_by_side(*sides) for sides in zip(old, new, strict=True))
    deviations = [*space.deviations, *(text for run in runs if run for text in run.deviations)]
    points = [
        replace(space.point(ref), built_from=run.facts.tvm.commit if run and run.facts else None)
        for ref, run in zip((before, after), runs, strict=True)
    ]
    steps, hints = steps_of(finding)
    failure, output, signature = _as_it_failed(finding)
    reason, hide = finding.reason or _reason(finding), prober.secrets.hide
    is_quick_only = space.compiles and space.final_profile == "quick"
    good = ("--good", asked.good) if asked.good else ()
    return BisectReport(
        case=request.trial.case.name,
        axis=request.axis,
        status=answer.status,
        looking_for="fix" if is_fix else "regression",
        confidence=round(answer.confidence, 6),
        before=points[0],
        after=points[1],
        command=shlex.join(public_words([*request.command, *good, "--bad", asked.bad])),
        failure=failure,
        reason=reason and hide(reason),
        notes=[*map(hide, _notes(finding, rest)), *[_QUICK_ONLY] * is_quick_only],
        candidates=[space.point(ref) for ref in answer.candidates if answer.status == "range"],
        files=space.paths(before, after) if answer.status == "found" else (),
        steps=steps,
        hints=hints,
        lines=[line[::in_order] for line in answer.lines],
        environments=tvm | rest,
        deviations=list(dict.fromkeys(deviations)),
        metric=prober.growth(is_fix),
        web=space.web,
        output=output,
        signature=signature,
        variant=space.trial(space.bad).variant,
        suspects=[Suspect(space.point(finding.likely), "quick")] if finding.likely else (),
        needs_env=request.trial.case.private_env,
    )


def likely_report_of(finding: Finding, asked: Space) -> BisectReport:
    """The report of a commit that quick builds agree on, and that is not proved yet."""
    space, commit = finding.prober.runner.space, finding.answer.candidates[0]
    return replace(
        report_of(replace(finding, likely=commit), asked),
        status="range",
        candidates=[space.point(commit)],
        reason=f"Quick builds agree on it. It is not proved yet on {space.final_profile} builds.",
        is_likely=True,
    )


def _tvm_and_the_rest(run: SavedRun | None) -> tuple[_Parts, _Parts]:
    if not (run and (facts := run.facts)):
        return {}, {}
    own = {name: v for name, v in facts.packages.items() if name == PROJECT or is_lockstep(name)}
    tvm = {"TVM": facts.tvm.version, "TVM commit": facts.tvm.commit, **own}
    return tvm | {"Library built from": facts.tvm.built_from}, {
        "Runtime": facts.runtime,
        "Base image": facts.base,
        "Device": facts.device,
        "Toolchain": facts.toolchain,
        **facts.model_dump(include={"python", "compiler", "llvm", "cuda"}),
        **{name: version for name, version in facts.packages.items() if name not in own},
    }


def _side_by_side(old: _Parts, new: _Parts) -> dict[str, tuple[str, str]]:
    pairs = {name: (old.get(name) or "", new.get(name) or "") for name in {**old, **new}}
    return {name: pair for name, pair in pairs.items() if any(pair)}


def _as_it_failed(finding: Finding) -> tuple[str, str, Signature | None]:
    """The failure in a line, the output around it, and the signature that it matched."""
    prober, run = finding.prober, finding.prober.reproduction()
    if finding.proved_by is not prober:
        prober, run = finding.proved_by, finding.proved_by.reproduction(finding.answer.bad)
    signature = prober.signature and hide_in_signature(prober.signature, prober.secrets)
    if not (signature and run):
        return "", "", signature
    output = prober.secrets.hide(prober.runner.journal.output(run))
    matched = listed(matched_lines(signature, output), _MOST_MATCHED)
    return matched or prober.detail([run]), excerpt(signature, output, _OUTPUT_LINES), signature


def _check_ends_build(finding: Finding) -> None:
    space = finding.prober.runner.space
    for name, end in (("bad", space.bad), ("good", space.good)):
        if end and finding.evidence.state(end) == "unbuildable":
            raise Unbuildable(
                f"The {name} end, {abbreviate(end)}, does not build or import: "
                + _why(finding, end)
                + _own_environment(finding, end),
                f"Give another --{name}, or bisect that failure with --find build-failure.",
            )


def _reason(finding: Finding) -> str | None:
    answer = finding.answer
    if answer.status == "no-change":
        end = answer.good if finding.evidence.state(answer.bad) == "reproduced" else answer.bad
        why = finding.prober.reason(answer) or _wrong_ends(finding)
        return why + _own_environment(finding, end)
    if answer.status == "range":
        merge = "A merge brought the change, and where its branch begins cannot be tested."
        return _hidden(finding) or finding.prober.reason(answer) or merge
    return None


def _wrong_ends(finding: Finding) -> str:
    answer, evidence, space = finding.answer, finding.evidence, finding.prober.runner.space
    good, bad = abbreviate(answer.good), abbreviate(answer.bad)
    if evidence.state(answer.bad) == "passed":
        runs = evidence.count(answer.bad, "passed")
        passed = f"The bad end, {bad}, passed {counted(runs, 'run')}"
        if evidence.state(answer.good) in ("passed", None):
            return f"{passed}. If the script only prints a wrong result, name that with --match."
        why = _why(finding, answer.good)
        return f"The ends may be swapped. {passed}, and the good end, {good}, did not: {why}"
    if evidence.state(answer.bad) != "reproduced":
        return f"The bad end, {bad}, fails another way: {_why(finding, answer.bad)}"
    if answer.too_rare:
        hits, runs = evidence.count(answer.bad, "reproduced"), evidence.runs[answer.bad].total()
        return (
            f"The bad end, {bad}, failed only {hits} of {runs} runs, too seldom to bisect. "
            f"Make the script loop, or add --resume --repeat {runs}."
        )
    if space.good is None:
        return f"Nothing that was tried passed, back to {good}. It may never have worked."
    if evidence.state(answer.good) == "reproduced":
        return f"The good end, {good}, has the failure too."
    doubt = "never have worked" if space.is_older(answer.good, answer.bad) else "not be fixed"
    return (
        f"The good end, {good}, fails another way and nothing passed between the ends, "
        f"so it may {doubt}: {_why(finding, answer.good)}"
    )


def _own_environment(finding: Finding, end: str) -> str:
    """One environment for the whole range may be why an end does not behave as it did alone."""
    runner = finding.prober.runner
    if runner.shared is None:
        return ""
    try:
        moved = besides_tvm(replace(runner, shared=None).spec(end), runner.spec(end))
    except NetworkError:
        return ""
    return moved and (
        f"\nThe whole range ran on one environment. That of {abbreviate(end)} alone differs "
        f"from it in {moved}. Pin what matters, or give nearer ends."
    )


def _hidden(finding: Finding) -> str | None:
    candidates, parts = finding.answer.candidates, []
    kinds = {"unbuildable": "does not build or import", "failed": finding.prober.untestable}
    for state, words in kinds.items():
        if refs := [ref for ref in candidates if finding.evidence.state(ref) == state]:
            more = f" ({len(refs) - 1} more likewise)" if len(refs) > 1 else ""
            parts.append(f"{abbreviate(refs[0])} {words}{more}: {_why(finding, refs[0])}")
    opening = f"The change is hidden among {len(candidates)} candidates."
    return "\n".join([opening, *parts]) if parts else None


def _notes(finding: Finding, environments: dict[str, tuple[str, str]]) -> Iterator[str]:
    prober, answer = finding.prober, finding.answer
    yield from finding.notes
    yield from prober.notes(answer, finding.evidence)
    if answer.fork:
        yield (
            f"This is a merge. The branch that it brings in already behaved so at "
            f"{abbreviate(answer.fork)}, where it begins, so no commit of that branch is named."
        )
    elif answer.status == "found" and len(prober.runner.space.graph[answer.candidates[0]]) > 1:
        yield "This is a merge. Neither side shows the change alone."
    moved = [
        f"{name} ({old} and {new})"
        for name, (old, new) in environments.items()
        if old and new and old != new and name != prober.request.axis
    ]
    if moved and answer.status != "no-change":
        yield f"These could not be held still, and differ too: {', '.join(moved)}."


def _why(finding: Finding, ref: str) -> str:
    prober = finding.prober
    return prober.detail(prober.runner.runs_of(ref)) or "it printed what --match names"
