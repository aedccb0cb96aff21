"""Confirm the answer of a bisect before it is reported.

The versions on either side of the change must have run exactly as `lab run` would run them, and
their environments must differ only in TVM. A shortcut is anything that `lab run` would not rely on:
a build with another profile, such as a quick build, or a run saved by an older lab release.
"""

from collections.abc import Sequence
from dataclasses import replace

from lab import progress
from lab.bisect.finding import Finding, make_search, run_search
from lab.bisect.journal import HARNESS_EPOCH
from lab.bisect.probers import Prober, open_prober
from lab.bisect.runner import Runner
from lab.bisect.search.find import bad_end_reproduces
from lab.bisect.search.graph import chain
from lab.environment.spec import EnvironmentSpec, Tree
from lab.text import listed

_MAX_DIFFERENCES_LISTED = 5


def confirm(finding: Finding) -> Finding | None:
    """Return the finding after checking its answer, rerunning the bounding versions if needed.

    A named commit is downgraded to a range if a difference in the environment could explain the
    change. Return None if a shortcut, such as a quick build, misled the search. The caller must
    then repeat the search without shortcuts.
    """
    prober, answer, refs = finding.prober, finding.answer, _deciding_refs(finding)
    runner, has_no_shortcuts = prober.runner, not relies_on_shortcuts(finding)
    if answer.status == "no-change":
        return finding if has_no_shortcuts or prober.bad_end_lacks_input() else None
    blames_tvm = answer.status == "found" and prober.request.axis == "tvm"
    differences = _environment_differences(runner, refs) if blames_tvm else ""
    if has_no_shortcuts and not differences:
        return finding
    strict_prober = replace(prober, runner=without_shortcuts(runner))
    if prober.learns_signature() and not _ran_without_shortcuts(runner, runner.space.bad):
        strict_prober = open_prober(prober.request, strict_prober.runner)
        progress.notice(f"Checking the bad end's failure on a {strict_prober.runner.profile} build")
        if not bad_end_reproduces(None, runner.space.bad, make_search(strict_prober)):
            return None
        finding = _with_runs(finding, strict_prober, [runner.space.bad])
    if not differences:
        return _run_again(finding, strict_prober, refs)
    opening = f"Their environments also differ in {differences}"
    shared = runner.space.shared_environment(refs)
    same_environment = replace(strict_prober, runner=replace(strict_prober.runner, shared=shared))
    if shared is None or _environment_differences(same_environment.runner, refs):
        why = f"{opening}, and no environment serves both."
    elif confirmed := _run_again(finding, same_environment, refs):
        note = (
            f"The last pair also differed in {differences}, so both were rerun in one environment."
        )
        return replace(confirmed, notes=(*confirmed.notes, note))
    else:
        why = f"{opening}, and their verdicts change when both run in the same environment."
        finding = _with_runs(finding, same_environment, refs)
    # A range is only valid if its bounds also behave the same way without shortcuts.
    bounded = finding if has_no_shortcuts else _run_again(finding, strict_prober, refs)
    return bounded and replace(
        bounded,
        answer=replace(bounded.answer, status="range"),
        reason=f"The last two probes behave differently, but TVM may not be the cause. {why}",
    )


def without_shortcuts(runner: Runner) -> Runner:
    """Return a copy of the runner that uses the builds `lab run` would use with the same flags."""
    return replace(runner, profile=runner.profile and runner.space.final_profile, strict=True)


def relies_on_shortcuts(finding: Finding) -> bool:
    """Return whether the answer or its signature relies on builds that `lab run` would not use."""
    prober = finding.prober
    learnt_on = [prober.runner.space.bad] if prober.learns_signature() else []
    return not all(
        _ran_without_shortcuts(prober.runner, ref) for ref in (*_deciding_refs(finding), *learnt_on)
    )


def _ran_without_shortcuts(runner: Runner, ref: str) -> bool:
    """Return whether every run of `ref` used the build that `lab run` would use.

    Runs saved by an older lab release do not qualify, because they may have used a stale build.
    """
    required = (runner.space.final_profile, HARNESS_EPOCH)
    return not runner.profile or all(
        (x.profile, x.harness) == required for x in runner.runs_of(ref)
    )


def differences_besides_tvm(one: EnvironmentSpec | None, other: EnvironmentSpec | None) -> str:
    """Describe how two environments differ apart from TVM itself and the build profile.

    Return an empty string if nothing else differs, or if either environment is None.
    """
    if not (one and other):
        return ""
    if one.recipe and other.recipe:
        other = replace(other, recipe=replace(other.recipe, profile=one.recipe.profile))
    # Packages that are versioned together with TVM count as part of TVM only if TVM's code changed,
    # because some of them are chosen by date instead.
    fingerprints = [spec.tvm.fingerprint for spec in (one, other) if isinstance(spec.tvm, Tree)]
    same_code = len(fingerprints) == 2 and fingerprints[0] == fingerprints[1]
    names = [
        str(d) for d in one.differences(other) if not d.is_tvm or (same_code and d.name != "TVM")
    ]
    return listed(names, _MAX_DIFFERENCES_LISTED, ", ")


def _deciding_refs(finding: Finding) -> list[str]:
    """Return the tested refs that the answer depends on.

    These are the good and bad bounds and, if the named commit is a merge, the commits that ruled
    out its merged branch.
    """
    answer, graph = finding.answer, finding.prober.runner.space.graph
    parents = graph[answer.candidates[0]] if answer.status == "found" else ()
    refs = (answer.good, answer.bad, *parents, answer.fork)
    return [ref for ref in dict.fromkeys(refs) if ref and finding.evidence.state(ref)]


def _environment_differences(runner: Runner, refs: Sequence[str]) -> str:
    """Describe the first difference, other than TVM, among the refs' environments, or return ''."""
    first, *others = map(runner.spec, refs)
    return next(filter(None, (differences_besides_tvm(first, other) for other in others)), "")


def _run_again(finding: Finding, prober: Prober, refs: Sequence[str]) -> Finding | None:
    """Retest the deciding `refs` with `prober`, and return the finding with the new runs added.

    Return None if any of the refs behaves differently than it did during the search.
    """
    profile, answer = prober.runner.profile, finding.answer
    progress.notice(f"Checking the last pair again{f' on {profile} builds' if profile else ''}")
    again = run_search(prober, chain([answer.good, answer.bad]), answer.good, answer.bad).answer
    confirmed_state, others = (
        make_search(prober).confirmed_state,
        set(refs) - {answer.good, answer.bad},
    )
    if again.status != "found" or any(
        confirmed_state(x) != finding.evidence.state(x) for x in others
    ):
        return None
    answer = replace(answer, confidence=min(answer.confidence, again.confidence))
    return replace(_with_runs(finding, prober, refs), answer=answer, confirmed_by=prober)


def _with_runs(finding: Finding, prober: Prober, refs: Sequence[str]) -> Finding:
    runs = ((prober, run) for ref in refs for run in prober.runner.runs_of(ref))
    return replace(finding, runs=(*finding.runs, *runs))
