"""A change is named only if the last pair differs in nothing else, on builds that can tell."""

from collections.abc import Sequence
from dataclasses import replace

from lab import progress
from lab.bisect.finding import Finding, examine, search_with
from lab.bisect.runner import Runner
from lab.bisect.search.graph import chain
from lab.environment.spec import EnvironmentSpec, Tree
from lab.text import listed

_MOST_NAMED = 5


def confirm(finding: Finding) -> bool:
    """Run the last pair again if need be, and make the answer a range if it does not hold.

    False if quick builds are to blame, and the search has to be repeated on release builds.
    """
    prober, answer = finding.prober, finding.answer
    runner = prober.runner
    if answer.status != "found" or prober.request.axis != "tvm":
        return True
    refs = _witnesses(finding)
    moved, builds = _moved(runner, refs), _builds(runner, refs)
    profile = runner.profile
    if profile == "quick" and (prober.optimiser_may_matter() or _compilers_differ(runner, refs)):
        profile = "release"
    if not moved and builds in ({profile}, {"release"}):
        return True

    held = runner.space.hold(refs) if moved else runner.held
    again = replace(runner, profile=profile, held=held, strict=True)
    differ = f"They also differ in {moved}"
    if moved and (held is None or _moved(again, refs)):
        return _only_a_range(finding, f"{differ}, and no environment serves both.")
    if not _holds(finding, again, refs):
        if moved:
            return _only_a_range(
                finding, f"{differ}, and on one environment they do not behave so."
            )
        if runner.profile == "quick":
            return False
        return _only_a_range(finding, "Their saved runs differ, and new ones do not.")
    if moved:
        finding.notes.append(f"The last pair also differed in {moved}, so both ran again without.")
    return True


def besides_tvm(one: EnvironmentSpec | None, other: EnvironmentSpec | None) -> str:
    """What else differs, in words. How each was compiled is another matter."""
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
    """The refs that the answer rests on: the pair, and for a merge whatever cleared its branch."""
    answer, graph = finding.answer, finding.prober.runner.space.graph
    refs = (answer.good, answer.bad, *graph[answer.candidates[0]], answer.fork)
    return [ref for ref in dict.fromkeys(refs) if ref and finding.evidence.state(ref)]


def _moved(runner: Runner, refs: Sequence[str]) -> str:
    first, *others = map(runner.spec, refs)
    # A base that lab bootstrapped gives way to the real one as soon as that can be pulled.
    bases = {
        run.facts.base for ref in refs for run in runner.runs_of(ref) if run.facts and run.spec
    }
    planned = next(filter(None, (besides_tvm(first, other) for other in others)), "")
    return planned or "the base image" * (len(bases) > 1)


def _builds(runner: Runner, refs: Sequence[str]) -> set[str | None]:
    """The profiles that they ran on. Lab 0.1 compiled by another recipe."""
    runs = (run for ref in refs for run in runner.runs_of(ref))
    return {run.profile if run.spec is not None else run.profile and "unknown" for run in runs}


def _compilers_differ(runner: Runner, refs: Sequence[str]) -> bool:
    """Whether g++ had to take over in some of their quick builds, and not in all."""
    records = (
        runner.space.inventory.find(spec.recipe, spec.tvm.fingerprint.native)
        for spec in map(runner.spec, refs)
        if spec and spec.recipe and isinstance(spec.tvm, Tree)
    )
    return len({x.compiler for x in records if x and x.profile == "quick"}) > 1


def _holds(finding: Finding, runner: Runner, refs: Sequence[str]) -> bool:
    profile = runner.profile
    progress.notice(f"Checking the last pair again{f' on {profile} builds' if profile else ''}")
    answer, prober = finding.answer, replace(finding.prober, runner=runner)
    again = examine(prober, chain([answer.good, answer.bad]), answer.good, answer.bad)
    settle = search_with(prober).settle
    holds = again.answer.status == "found" and all(
        settle(ref) == finding.evidence.state(ref) for ref in refs[2:]
    )
    finding.runs += [(prober, run) for ref in refs for run in runner.runs_of(ref)]
    if holds:
        confidence = min(answer.confidence, again.answer.confidence)
        finding.answer, finding.last = replace(answer, confidence=confidence), runner
    return holds


def _only_a_range(finding: Finding, why: str) -> bool:
    finding.reason = f"The last two probes behave differently, but TVM may not be the cause. {why}"
    finding.answer = replace(finding.answer, status="range")
    return True
