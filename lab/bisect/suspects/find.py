"""Rank a range's commits, and test the best few by undoing or applying their Python."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from lab import progress
from lab.bisect.runner import Runner
from lab.bisect.suspects import changes
from lab.bisect.suspects.hosts import Host, WheelTrial, hosts_near
from lab.bisect.suspects.model import Lead, Leads
from lab.bisect.suspects.rank import COMMON_WEIGHT, Executed, rank
from lab.bisect.suspects.runs import Controls, controls_plan, lines_run, looking_for, run_together
from lab.case.model import Signature
from lab.case.private import secrets_of
from lab.outcome.signature import signature_of
from lab.outcome.verdict import judge, reproducing_tests
from lab.report.bisect.model import abbreviate
from lab.trial import Plan
from lab.trial.publish import RawResult, hide_in_signature, public_signature

MOST_SUSPECTS = 5
_MOST_TRIED, _MOST_HOSTS_FOR_AN_END = 8, 2


@dataclass(frozen=True)
class _Baseline:
    """A host, and how the script and the controls behave on it with no edit."""

    host: Host
    run: RawResult
    has_bug: bool
    coverage: tuple[str, ...] = ()
    controls: Controls = field(default_factory=Controls)


class SuspectSearch:
    """One search for the suspects between the ends of the runner's space."""

    def __init__(
        self, runner: Runner, wheel_trial: WheelTrial, signature: Signature | None
    ) -> None:
        space = runner.space
        assert space.repository and space.good, "only a range of commits has suspects"
        self._runner, self._wheel_trial, self._signature = runner, wheel_trial, signature
        self._repository, self._settings = space.repository, space.settings
        self._good, self._bad = space.good, space.bad

    def find(self) -> Leads:
        """Return the suspects. There are none if no TVM near the range runs without a compile."""
        was_given = self._signature is not None
        failing = self._baseline(self._bad, has_bug=True)
        passing = self._signature and self._baseline(self._good, has_bug=False)
        if not (baselines := [each for each in (failing, passing) if each]):
            return Leads()
        with progress.step("Looking for the commits that change what the script runs"):
            baselines = self._with_coverage(baselines)
            ranked = self._rank(baselines, failing)
        tests = None
        if failing and self._signature and (outcome := failing.run.result.outcome):
            seen = (outcome, failing.run.output, self._signature, failing.run.result.tests)
            tests = tuple(sorted(reproducing_tests(*seen)))
        is_bad_end = failing and failing.host.is_wheel and failing.host.commit == self._bad
        return Leads(
            suspects=tuple(self._test(ranked, baselines)[:MOST_SUSPECTS]),
            signature=self._signature,
            failing_tests=tests,
            is_signature_sure=was_given or bool(is_bad_end),
            hosts=tuple(each.host.commit for each in baselines),
        )

    def _baseline(self, end: str, has_bug: bool) -> _Baseline | None:
        """Return the host nearest to `end` on which the script behaves as it should there."""
        hosts = hosts_near(self._runner, end, self._wheel_trial)
        for host in islice(hosts, _MOST_HOSTS_FOR_AN_END):
            (run,) = run_together([looking_for(host.plan, self._signature)], self._settings)
            outcome, signature = run.result.outcome, self._signature
            if outcome is None or outcome.in_tvm_import or outcome.network or outcome.missing_file:
                continue
            secrets, matched = secrets_of(host.plan.setup.case), run.result.signature
            if has_bug and signature is None and matched:  # The run was compared with its report.
                signature = hide_in_signature(matched, secrets)
            elif has_bug and signature is None and run.result.verdict == "failed":
                signature = public_signature(outcome, secrets)
            verdict = judge(outcome, run.output, signature, run.result.tests).verdict
            if verdict == ("reproduced" if has_bug else "passed"):
                self._signature = signature
                return _Baseline(host, run, has_bug)
        return None

    def _with_coverage(self, baselines: Sequence[_Baseline]) -> list[_Baseline]:
        scripts = [self._script_on(each, each.host.plan) for each in baselines]
        plans = [*scripts, *(controls_plan(each.host.plan) for each in baselines)]
        runs = run_together([replace(x, trace_lines=True) for x in plans], self._settings)
        return [
            replace(each, coverage=script.result.coverage, controls=Controls.of(controls))
            for each, script, controls in zip(baselines, runs, runs[len(scripts) :], strict=False)
        ]

    def _script_on(self, baseline: _Baseline, plan: Plan) -> Plan:
        return looking_for(plan, self._signature, baseline.run.result.seconds.script)

    def _rank(
        self, baselines: Sequence[_Baseline], failing: _Baseline | None
    ) -> list[changes.CodeChange]:
        git, executed = self._repository.mirror.git, Executed()
        for each in baselines:
            host = each.host.commit
            common = set(lines_run(git, host, each.controls.coverage))
            # A commit of the range may know a file by its name at either end.
            moves = [changes.renames(git, host, end) for end in (self._good, self._bad)]
            for line in lines_run(git, host, each.coverage):
                for path in {line.path, *(moved.get(line.path, line.path) for moved in moves)}:
                    executed.add(replace(line, path=path), COMMON_WEIGHT if line in common else 1)
        sides = changes.candidates(git, self._good, self._bad)
        # Of a very long list, keep the part beside each host. A side's own end is at its head.
        most = changes.MOST_COMMITS // len(baselines)
        near = [
            side[:most] if each.has_bug == is_bad_side else side[-most:]
            for side, is_bad_side in zip(sides, (False, True), strict=True)
            for each in baselines
        ]
        commits = list(dict.fromkeys(commit for part in near for commit in part))
        read = changes.read_changes(git, commits, {path for path, _ in executed.functions})
        return [x for x, _ in rank(read, executed, failing.run.result.outcome if failing else None)]

    def _is_in(self, commit: str, baseline: _Baseline) -> bool:
        return self._repository.is_ancestor(commit, baseline.host.commit)

    def _test(self, ranked: Sequence[changes.CodeChange], baselines: list[_Baseline]) -> list[Lead]:
        """Try the commits in turn until one makes the change, and return them likeliest first."""
        leads = {change.commit: Lead(commit=change.commit) for change in ranked}
        strength = dict.fromkeys(leads, 0)
        for change in islice((change for change in ranked if change.has_python), _MOST_TRIED):
            commit = change.commit
            with progress.step(f"Trying the Python of {abbreviate(commit)}"):
                tries = list(self._try(commit, baselines))
            # A flip that needed a conflict resolved may have taken another commit's lines along.
            scores = [(1 + clean if lead.evidence != "ranked" else 0) for lead, clean in tries]
            if any(scores):
                strength[commit], leads[commit] = max(scores), tries[scores.index(max(scores))][0]
            elif changed := [lead for lead, _ in tries if lead.changes_outcome]:
                leads[commit] = changed[0]
            elif tries and not change.native_paths:
                strength[commit] = -1
            if strength[commit] == 2:
                break
        return sorted(leads.values(), key=lambda lead: -strength[lead.commit])

    def _try(self, commit: str, baselines: Sequence[_Baseline]) -> Iterator[tuple[Lead, bool]]:
        """Yield what undoing or applying the commit does on each host, and if it merged cleanly."""
        # A host is of use if it has the commit exactly when the end that it behaves like has.
        is_in_bad = self._repository.is_ancestor(commit, self._bad)
        usable = [x for x in baselines if self._is_in(commit, x) == (x.has_bug == is_in_bad)]
        edited = [
            x.host.with_commit(self._repository, commit, self._is_in(commit, x)) for x in usable
        ]
        plans = [
            self._script_on(each, plan) for each, (plan, _) in zip(usable, edited, strict=True)
        ]
        runs = run_together(plans, self._settings)
        for each, plan, run, (_, is_clean) in zip(usable, plans, runs, edited, strict=True):
            lead = self._judge(commit, each, plan, run)
            yield lead, is_clean
            if lead.evidence != "ranked" and is_clean:
                return

    def _judge(self, commit: str, baseline: _Baseline, plan: Plan, run: RawResult) -> Lead:
        is_undone, before = self._is_in(commit, baseline), baseline.run.result
        edit = f"{'Undoing' if is_undone else 'Applying'} its Python on TVM {baseline.host.name}"
        flipped = "passed" if baseline.has_bug else "reproduced"
        if run.result.verdict == flipped:
            # Once more, in case the failure is flaky.
            again, controls = run_together([plan, controls_plan(plan)], self._settings)
            is_healthy = baseline.controls.passed <= Controls.of(controls).passed
            if again.result.verdict == flipped and is_healthy:
                effect = "makes the script pass" if baseline.has_bug else "brings the failure"
                evidence: Literal["undone", "applied"] = "undone" if is_undone else "applied"
                detail = f"{edit} {effect}."
                return Lead(commit=commit, evidence=evidence, detail=detail, changes_outcome=True)
        endings = {x.outcome and signature_of(x.outcome) for x in (before, run.result)}
        if run.result.verdict != flipped and len(endings) == 1:
            return Lead(commit=commit)
        return Lead(
            commit=commit, detail=f"{edit} changes how the script ends.", changes_outcome=True
        )
