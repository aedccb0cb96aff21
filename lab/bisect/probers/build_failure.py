"""Test whether TVM fails to build or import, for `lab bisect --find build-failure`."""

import re

from lab import progress
from lab.bisect.journal import SavedRun
from lab.bisect.probers.base import Prober
from lab.bisect.request import Request
from lab.bisect.search.evidence import State
from lab.case.model import Signature
from lab.outcome.describe import readable
from lab.outcome.signature import message_pattern


class BuildFailureProber(Prober):
    """A prober that looks for a build or import error: the given one, or else the bad end's."""

    @staticmethod
    def applies(request: Request) -> bool:
        return request.build_failure

    def judge(self, run: SavedRun) -> State:
        if run.ran:
            return "passed"
        self.signature = self.signature or self.request.trial.signature
        at_bad_end = run.ref == self.runner.space.bad
        if not self.signature and at_bad_end and (pattern := message_pattern(self.detail([run]))):
            self.signature = Signature(output=pattern)
            progress.notice(f"The failure, taken from the bad end: {readable(pattern)}")
        # A different error stops the build early and may hide the one being bisected, so it does
        # not count as a pass.
        sought = self.signature and self.signature.output
        return "reproduced" if sought and re.search(sought, run.problem) else "failed"
