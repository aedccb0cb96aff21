"""Turn the finding of a bisect into its report, with the reason for the answer and any notes."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from lab.bisect.confirm import differences_besides_tvm
from lab.bisect.finding import Finding
from lab.bisect.journal import SavedRun
from lab.bisect.spaces import Space
from lab.bisect.steps import steps_of
from lab.case.model import Signature
from lab.case.private import redact_command_line
from lab.errors import NetworkError, Unbuildable
from lab.outcome.describe import describe
from lab.outcome.excerpt import excerpt, matched_lines
from lab.project.quirks import is_lockstep
from lab.project.releases import PROJECT
from lab.report.bisect.model import BisectReport, Suspect, abbreviate
from lab.text import counted, listed
from lab.trial.publish import hide_in_signature

_OUTPUT_LINES, _MAX_MATCHED_LINES = 30, 3
_QUICK_ONLY = (
    "This answer rests on quick builds alone, as --profile quick asks. A release build, which is "
    "what `lab run` uses by default, may behave differently."
)
_Parts = dict[str, str | None]


def make_report(finding: Finding, requested: Space) -> BisectReport:
    """Return the report for a finding. Raise Unbuildable if an unbuildable end stopped the search.

    `requested` is the space between the ends that the user gave. The report's command names those
    ends by the commits or versions that they resolved to, because a branch can move.
    """
    prober, answer = finding.prober, finding.answer
    if answer.status == "no-change":
        _check_ends_build(finding)
    request, space = prober.request, prober.runner.space
    is_fix = space.is_older(answer.bad, answer.good)
    direction = -1 if is_fix else 1
    before, after = (answer.good, answer.bad)[::direction]
    runs = [
        next((run for run in finding.confirmed_by.runner.runs_of(ref) if run.facts), None)
        for ref in (before, after)
    ]
    old, new = (_split_versions(run) for run in runs)
    tvm, rest = (_side_by_side(*sides) for sides in zip(old, new, strict=True))
    deviations = [*space.deviations, *(text for run in runs if run for text in run.deviations)]
    points = [
        replace(space.point(ref), built_from=run.facts.tvm.commit if run and run.facts else None)
        for ref, run in zip((before, after), runs, strict=True)
    ]
    steps, hints = steps_of(finding)
    failure, output, signature = _describe_failure(finding)
    reason, hide = finding.reason or _reason(finding), prober.secrets.hide
    is_quick_only = space.compiles and space.final_profile == "quick"
    good = ("--good", requested.good) if requested.good else ()
    return BisectReport(
        case=request.trial.case.name,
        axis=request.axis,
        status=answer.status,
        looking_for="fix" if is_fix else "regression",
        confidence=round(answer.confidence, 6),
        before=points[0],
        after=points[1],
        command=shlex.join(redact_command_line([*request.command, *good, "--bad", requested.bad])),
        failure=failure,
        reason=reason and hide(reason),
        notes=[*map(hide, _notes(finding, rest)), *[_QUICK_ONLY] * is_quick_only],
        candidates=space.points(answer.candidates) if answer.status == "range" else (),
        files=space.paths(before, after) if answer.status == "found" else (),
        steps=steps,
        hints=hints,
        lines=[line[::direction] for line in answer.lines],
        environments=tvm | rest,
        deviations=list(dict.fromkeys(deviations)),
        metric=prober.growth(is_fix),
        web=space.web,
        output=output,
        signature=signature,
        variant=space.trial(space.bad).variant,
        suspects=_suspects(finding),
        is_likely=finding.is_unfinished and finding.leads.tested is not None,
        needs_env=request.trial.case.private_env,
    )


def make_provisional_report(finding: Finding, requested: Space) -> BisectReport:
    """Return a provisional report for a commit that was found on quick builds but not confirmed."""
    space, commit = finding.prober.runner.space, finding.answer.candidates[0]
    return replace(
        make_report(replace(finding, likely=commit), requested),
        status="range",
        candidates=[space.point(commit)],
        reason=f"Found on quick builds, but not proved yet on {space.final_profile} builds.",
        is_likely=True,
    )


def _suspects(finding: Finding) -> list[Suspect]:
    point, likely = finding.prober.runner.space.point, finding.likely
    detail = "Quick builds of it and of its parent behave differently."
    leads = (lead for lead in finding.leads.suspects if lead.commit != likely)
    return [
        *([Suspect(point(likely), "quick", detail)] if likely else []),
        *(Suspect(point(lead.commit), lead.evidence, lead.detail) for lead in leads),
    ]


def _split_versions(run: SavedRun | None) -> tuple[_Parts, _Parts]:
    """Return the versions that a run used, split into TVM's own parts and everything else."""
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


def _describe_failure(finding: Finding) -> tuple[str, str, Signature | None]:
    """Return a short description of the failure, an excerpt of its output, and its signature.

    Private values are hidden in all three.
    """
    prober, run = finding.prober, finding.prober.reproduction()
    if finding.confirmed_by is not prober or run is None:
        prober, run = finding.confirmed_by, finding.confirmed_by.reproduction(finding.answer.bad)
    signature = prober.signature or finding.leads.signature
    signature = signature and hide_in_signature(signature, prober.secrets)
    if not (signature and run):
        return describe(signature) if signature and finding.is_unfinished else "", "", signature
    output = prober.secrets.hide(prober.runner.journal.output(run))
    matched = listed(matched_lines(signature, output), _MAX_MATCHED_LINES)
    return matched or prober.detail([run]), excerpt(signature, output, _OUTPUT_LINES), signature


def _check_ends_build(finding: Finding) -> None:
    space = finding.prober.runner.space
    for name, end in (("bad", space.bad), ("good", space.good)):
        if end and finding.evidence.state(end) == "unbuildable":
            raise Unbuildable(
                f"The {name} end, {abbreviate(end)}, does not build or import: "
                + _failure_detail(finding, end)
                + _shared_environment_note(finding, end),
                f"Give another --{name}, or bisect that failure with --find build-failure.",
            )


def _reason(finding: Finding) -> str | None:
    """Explain why the bisect names no single change, or return None if it names one."""
    answer = finding.answer
    if answer.status == "no-change":
        end = answer.good if finding.evidence.state(answer.bad) == "reproduced" else answer.bad
        why = finding.prober.reason(answer) or _explain_wrong_ends(finding)
        return why + _shared_environment_note(finding, end)
    if answer.status == "range":
        merge_reason = (
            "The change came in with a merge, and the start of the merged branch is untestable."
        )
        return _explain_untestable(finding) or finding.prober.reason(answer) or merge_reason
    return None


def _explain_wrong_ends(finding: Finding) -> str:
    """Explain how the good or bad end failed to behave as the user said it would."""
    answer, evidence, space = finding.answer, finding.evidence, finding.prober.runner.space
    good, bad = abbreviate(answer.good), abbreviate(answer.bad)
    if evidence.state(answer.bad) == "passed":
        runs = evidence.count(answer.bad, "passed")
        passed = f"The bad end, {bad}, passed {counted(runs, 'run')}"
        if evidence.state(answer.good) in ("passed", None):
            return f"{passed}. If the script only prints a wrong result, name it with --match."
        why = _failure_detail(finding, answer.good)
        return f"The ends may be swapped. {passed}, and the good end, {good}, did not: {why}"
    if evidence.state(answer.bad) != "reproduced":
        return f"The bad end, {bad}, fails another way: {_failure_detail(finding, answer.bad)}"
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
    possibility = "never have worked" if space.is_older(answer.good, answer.bad) else "not be fixed"
    return (
        f"The good end, {good}, fails another way and nothing passed between the ends, "
        f"so it may {possibility}: {_failure_detail(finding, answer.good)}"
    )


def _shared_environment_note(finding: Finding, end: str) -> str:
    """Describe how the environment shared by the whole range differs from the end's usual one.

    The difference may explain why the end behaves differently than under `lab run`. Return an empty
    string if there is no difference, or if it cannot be worked out without the network.
    """
    runner = finding.prober.runner
    if runner.shared is None:
        return ""
    try:
        differences = differences_besides_tvm(
            replace(runner, shared=None).spec(end), runner.spec(end)
        )
    except NetworkError:
        return ""
    return differences and (
        f"\nThe whole range ran in one environment. The one that {abbreviate(end)} gets on its "
        f"own differs from it in {differences}. Pin the versions that matter, or give closer ends."
    )


def _explain_untestable(finding: Finding) -> str | None:
    """Describe the untestable commits that hide the culprit, or return None if there are none."""
    candidates, parts = finding.answer.candidates, []
    kinds = {"unbuildable": "does not build or import", "failed": finding.prober.failed_description}
    for state, description in kinds.items():
        if refs := [ref for ref in candidates if finding.evidence.state(ref) == state]:
            more = f" ({len(refs) - 1} more likewise)" if len(refs) > 1 else ""
            parts.append(
                f"{abbreviate(refs[0])} {description}{more}: {_failure_detail(finding, refs[0])}"
            )
    opening = f"The change is hidden among {len(candidates)} candidates."
    return "\n".join([opening, *parts]) if parts else None


def _notes(finding: Finding, environments: dict[str, tuple[str, str]]) -> Iterator[str]:
    """Yield the report's notes on the search, on merges, and on environment differences."""
    prober, answer = finding.prober, finding.answer
    yield from finding.notes
    yield from prober.notes(answer, finding.evidence)
    if answer.fork:
        yield (
            f"This is a merge. The merged branch already had the new behaviour at "
            f"{abbreviate(answer.fork)}, where it begins, so no commit of that branch is named."
        )
    elif answer.status == "found" and len(prober.runner.space.graph[answer.candidates[0]]) > 1:
        yield "This is a merge. Neither of its parents shows the change on its own."
    differences = [
        f"{name} ({old} and {new})"
        for name, (old, new) in environments.items()
        if old and new and old != new and name != prober.request.axis
    ]
    if differences and answer.status != "no-change":
        yield f"These could not be kept fixed, and also differ: {', '.join(differences)}."


def _failure_detail(finding: Finding, ref: str) -> str:
    """Return a short description of why `ref` did not pass."""
    prober = finding.prober
    return prober.detail(prober.runner.runs_of(ref)) or "it printed what --match names"
