"""Proving an answer. Its bounds must be run as `lab run` would, and differ in nothing but TVM."""

from collections.abc import Sequence
from dataclasses import replace

from lab import progress
from lab.bisect.finding import Finding, examine, search_with
from lab.bisect.journal import HARNESS_EPOCH
from lab.bisect.probers import Prober, open_prober
from lab.bisect.runner import Runner
from lab.bisect.search.find import bad_end_reproduces
from lab.bisect.search.graph import chain
from lab.environment.spec import EnvironmentSpec, Tree
from lab.text import listed

_MOST_NAMED = 5


def confirm(finding: Finding) -> Finding | None:
    """The finding as far as it can be proved. Its bounds run again if need be.

    None if a shortcut misled the search, which must then be repeated without any.
    """
    prober, answer, refs = finding.prober, finding.answer, _witnesses(finding)
    runner, is_plain = prober.runner, not rests_on_shortcuts(finding)
    if answer.status == "no-change":
        return finding if is_plain or prober.lacks_an_input() else None
    is_named = answer.status == "found" and prober.request.axis == "tvm"
    moved = _moved(runner, refs) if is_named else ""
    if is_plain and not moved:
        return finding
    plain = replace(prober, runner=without_shortcuts(runner))
    if prober.learns_signature() and not _ran_plainly(runner, runner.space.bad):
        plain = open_prober(prober.request, plain.runner)
        progress.notice(f"Checking the bad end's failure on a {plain.runner.profile} build")
        if not bad_end_reproduces(None, runner.space.bad, search_with(plain)):
            return None
        finding = _with_runs(finding, plain, [runner.space.bad])
    if not moved:
        return _run_again(finding, plain, refs)
    differ = f"They also differ in {moved}"
    shared = runner.space.shared_environment(refs)
    alike = replace(plain, runner=replace(plain.runner, shared=shared))
    if shared is None or _moved(alike.runner, refs):
        why = f"{differ}, and no environment serves both."
    elif proved := _run_again(finding, alike, refs):
        note = f"The last pair also differed in {moved}, so both ran again without."
        return replace(proved, notes=(*proved.notes, note))
    else:
        why = f"{differ}, and on one environment they do not behave so."
        finding = _with_runs(finding, alike, refs)
    # Even as a range, the bounds must hold without shortcuts.
    bounded = finding if is_plain else _run_again(finding, plain, refs)
    return bounded and replace(
        bounded,
        answer=replace(bounded.answer, status="range"),
        reason=f"The last two probes behave differently, but TVM may not be the cause. {why}",
    )


def without_shortcuts(runner: Runner) -> Runner:
    """The runner that builds as `lab run` would with the same flags."""
    return replace(runner, profile=runner.profile and runner.space.final_profile, strict=True)


def rests_on_shortcuts(finding: Finding) -> bool:
    """Whether the answer, or the signature, comes from builds that `lab run` would not use."""
    prober = finding.prober
    learnt_on = [prober.runner.space.bad] if prober.learns_signature() else []
    return not all(_ran_plainly(prober.runner, ref) for ref in (*_witnesses(finding), *learnt_on))


def _ran_plainly(runner: Runner, ref: str) -> bool:
    """An earlier lab may have run it on a stale build."""
    plain = (runner.space.final_profile, HARNESS_EPOCH)
    return not runner.profile or all((x.profile, x.harness) == plain for x in runner.runs_of(ref))


def besides_tvm(one: EnvironmentSpec | None, other: EnvironmentSpec | None) -> str:
    """What else differs between two environments, in words. The profile does not count."""
    if not (one and other):
        return ""
    if one.recipe and other.recipe:
        other = replace(other, recipe=replace(other.recipe, profile=one.recipe.profile))
    # What goes in step with TVM is its own only if its code moved: some packages go by the date.
    trees = [spec.tvm.fingerprint for spec in (one, other) if isinstance(spec.tvm, Tree)]
    idle = len(trees) == 2 and trees[0] == trees[1]
    names = [str(d) for d in one.differences(other) if not d.is_tvm or (idle and d.name != "TVM")]
    return listed(names, _MOST_NAMED, ", ")


def _witnesses(finding: Finding) -> list[str]:
    """The refs that the answer rests on: its bounds, and for a merge what cleared its branch."""
    answer, graph = finding.answer, finding.prober.runner.space.graph
    parents = graph[answer.candidates[0]] if answer.status == "found" else ()
    refs = (answer.good, answer.bad, *parents, answer.fork)
    return [ref for ref in dict.fromkeys(refs) if ref and finding.evidence.state(ref)]


def _moved(runner: Runner, refs: Sequence[str]) -> str:
    first, *others = map(runner.spec, refs)
    return next(filter(None, (besides_tvm(first, other) for other in others)), "")


def _run_again(finding: Finding, prober: Prober, refs: Sequence[str]) -> Finding | None:
    """The finding with new runs of its witnesses, or None if they now behave differently."""
    profile, answer = prober.runner.profile, finding.answer
    progress.notice(f"Checking the last pair again{f' on {profile} builds' if profile else ''}")
    again = examine(prober, chain([answer.good, answer.bad]), answer.good, answer.bad).answer
    settle, others = search_with(prober).settle, set(refs) - {answer.good, answer.bad}
    if again.status != "found" or any(settle(x) != finding.evidence.state(x) for x in others):
        return None
    answer = replace(answer, confidence=min(answer.confidence, again.confidence))
    return replace(_with_runs(finding, prober, refs), answer=answer, proved_by=prober)


def _with_runs(finding: Finding, prober: Prober, refs: Sequence[str]) -> Finding:
    runs = ((prober, run) for ref in refs for run in prober.runner.runs_of(ref))
    return replace(finding, runs=(*finding.runs, *runs))
