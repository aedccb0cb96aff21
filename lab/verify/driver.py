"""Run one target before a fix and after it, in environments that differ in nothing else."""

from dataclasses import dataclass, replace

from lab.result import Result
from lab.settings import Settings
from lab.trial import Plan, Trial, run
from lab.trial.single import plan_or_skip
from lab.verify.fix import ProposedFix


@dataclass(frozen=True)
class Verification:
    """A target's results before and after a fix. Each has the verdict that a proof expects."""

    before: Result
    after: Result

    @property
    def is_proved(self) -> bool:
        return all(result.verdict == result.expected for result in (self.before, self.after))

    @property
    def reason(self) -> str:
        """Return a sentence that says what the two runs show."""
        before, after = self.before, self.after
        for when, result in (("without", before), ("with", after)):
            if result.verdict in ("skipped", "unbuildable"):
                return f"It is {result.verdict} {when} the fix: {result.reason}"
        if before.verdict == "passed":
            broken = ", and fails with it" * (after.verdict != "passed")
            return f"It passes without the fix{broken}, so it proves nothing."
        if before.verdict != before.expected:
            return f"Without the fix it does not fail as its signature says. {before.reason}"
        if after.verdict == "passed":
            return "It fails without the fix, and passes with it."
        is_same = after.verdict == "reproduced" or after.observed == before.observed
        return "It still fails with the fix." if is_same else "With the fix it fails another way."


def verify(trial: Trial, fix: ProposedFix, settings: Settings) -> Verification:
    """Run the trial as it is, and then with the fix. Raise InputError if the fix does not apply."""
    before = plan_or_skip(trial, settings)
    if isinstance(before, Result):
        return Verification(before.replace(expected="failed"), before.replace(expected="passed"))
    # Both are planned first, so that a patch that does not apply costs no build.
    fixed = replace(trial, tvm=fix.fixed_version or trial.tvm, patch=fix.patch)
    after = plan_or_skip(replace(fixed, variant=before.setup.variant.name), settings, before.spec)
    failing = "reproduced" if before.setup.signature else "failed"
    return Verification(
        run(before, settings).replace(expected=failing, looks_fixed=False),
        (run(after, settings) if isinstance(after, Plan) else after).replace(
            expected="passed", looks_fixed=False
        ),
    )
