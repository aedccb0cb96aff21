"""Use suspects in a bisect of commits: find them, show them, and test the likeliest first."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from lab import progress, state
from lab.bisect.confirm import confirm, without_shortcuts
from lab.bisect.costs import built_refs
from lab.bisect.finding import Finding, make_search
from lab.bisect.probers import Prober
from lab.bisect.probers.failure import FailureProber
from lab.bisect.search.evidence import Probe
from lab.bisect.search.find import bad_end_reproduces
from lab.bisect.search.graph import ancestors
from lab.bisect.search.suspect import prove_suspect
from lab.bisect.suspects.find import SuspectSearch
from lab.bisect.suspects.hosts import WheelTrial
from lab.bisect.suspects.model import Leads
from lab.case.model import Signature
from lab.report.bisect.model import abbreviate

# How much likelier a suspect is to be the culprit, if its Python changes how the script ends, and
# if it is only among the first three by rank.
_CHANGES_OUTCOME_WEIGHT, _RANKED_WEIGHT, _MOST_WEIGHTED = 30.0, 5.0, 3


@dataclass
class LeadFollower:
    """Looks for suspects before a bisect builds, and spends one pair of builds on the likeliest."""

    prober: Prober
    wheel_trial: WheelTrial
    on_tested: Callable[[Leads], None]
    signature: Signature | None = None  # one that was seen on the bad end's wheel
    leads: Leads = field(default_factory=Leads)

    def follow(self) -> Finding | None:
        """Return the proved finding, or None if the whole range has to be searched."""
        prober, space = self.prober, self.prober.runner.space
        if not (isinstance(prober, FailureProber) and self._has_work()):
            return None
        self._look(self.signature or prober.given_signature(), "before any build")
        if not self.leads.tested and space.bad not in self.leads.hosts:
            # The search would build the bad end first anyway, and that build is a host too.
            runs = prober.runner.runs_of(space.bad)
            states = list(map(prober.judge, runs)) or prober.run([Probe(space.bad)])
            if "reproduced" in states:
                is_sure = self.signature is not None or not prober.learns_signature()
                self._look(self.signature or prober.signature, "on the bad end")
                self.leads = self.leads.replace(is_signature_sure=is_sure)
        space.suspicion.update(self._weights())
        return self._prove(prober) if self.leads.tested else None

    def _has_work(self) -> bool:
        """Return whether suspects could save a build."""
        request, runner = self.prober.request, self.prober.runner
        if not (runner.space.compiles and runner.space.good) or request.trial.patch:
            return False
        line = runner.space.line()
        make_search(self.prober).line(line)  # This reads each commit's fingerprint.
        return request.no_build or (len(line) > 2 and not built_refs(runner).issuperset(line))

    def _look(self, signature: Signature | None, when: str) -> None:
        runner = self.prober.runner

        def search() -> object:
            return SuspectSearch(runner, self.wheel_trial, signature).find().model_dump(mode="json")

        # A resumed bisect has the same suspects, unless it is given another signature.
        name = f"suspects {when}, for {runner.space.bad} {state.digest(signature)}"
        leads = Leads.model_validate(runner.journal.remember(name, search))
        if not leads.suspects:
            self.leads = self.leads.replace(hosts=(*self.leads.hosts, *leads.hosts))
            return
        self.leads = leads
        progress.notice("Suspects, likeliest first:")
        for lead in leads.suspects:
            subject = runner.space.point(lead.commit).subject
            progress.notice(f"  {abbreviate(lead.commit)} {subject} ({lead.evidence})")
        if leads.tested:
            self.on_tested(leads)

    def _weights(self) -> dict[str, float]:
        return {
            lead.commit: _CHANGES_OUTCOME_WEIGHT if lead.changes_outcome else _RANKED_WEIGHT
            for place, lead in enumerate(self.leads.suspects)
            if lead.changes_outcome or place < _MOST_WEIGHTED
        }

    def _prove(self, prober: FailureProber) -> Finding | None:
        """Run the tested suspect and its parent as `lab run` would."""
        leads, space = self.leads, prober.runner.space
        assert leads.tested and space.good
        plain = FailureProber(prober.request, without_shortcuts(prober.runner))
        if leads.is_signature_sure:
            plain.signature = leads.signature
            plain.failing_tests = None if leads.failing_tests is None else set(leads.failing_tests)
        elif not bad_end_reproduces(None, space.bad, make_search(plain)):
            return None
        commit, search = leads.tested.commit, make_search(plain)
        progress.notice(
            f"Checking {abbreviate(commit)} and its parent on {space.final_profile} builds"
        )
        is_fix = commit not in ancestors(space.graph, space.bad)
        answer = prove_suspect(space.graph, commit, is_fix, search)
        if answer is None:
            progress.notice(f"{abbreviate(commit)} is not confirmed. Searching the whole range.")
            return None
        line = space.line()
        answer = replace(answer, lines=[line]) if {answer.good, answer.bad} <= set(line) else answer
        runs = [(prober, x) for x in prober.runner.saved() if x.profile != space.final_profile]
        runs += [(plain, run) for run in plain.runner.saved()]
        is_run = bool(plain.runner.runs_of(space.bad) or prober.runner.runs_of(space.bad))
        notes = (
            ()
            if is_run
            else ("The suspect and its parent settled it, so the ends were not built.",)
        )
        return confirm(Finding(plain, answer, search.evidence, tuple(runs), plain, notes))
