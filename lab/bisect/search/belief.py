"""Where the culprit probably is. This orders the probes and decides nothing."""

import math
from dataclasses import dataclass
from itertools import accumulate

from lab.bisect.search.evidence import UNTESTABLE, Evidence
from lab.bisect.search.line import Diff, SearchLine
from lab.bisect.search.reach import turning_points

# The chance that one hint is right, and that the hints as a whole point at the culprit rather than
# at some other place. The second is what lets a real probe or two undo any number of them.
HINT_ACCURACY = 0.9
HINTS_ARE_HONEST = 0.9
# A commit that changes nothing that runs is all but innocent. It keeps a trace of weight so that
# it is run, at no build, when it is the culprit's parent.
_INERT = 1e-7
# How much likelier a commit is to be the culprit if its Python, on a library that lacks the commit,
# makes the script fail in a new way. In TVM about one innocent commit in some dozens does that.
_TURNING = 50.0


@dataclass(frozen=True)
class Belief:
    """For each ref of a bracket, the chance that the culprit lies before it."""

    overall: list[float]
    # The same if the hints are honest, split by the side of TVM that is to blame.
    python: list[float]
    native: list[float]
    trust: float


def believe(line: SearchLine, low: int, high: int, evidence: Evidence) -> Belief:
    plain = [1.0 if change.python or change.native else _INERT for change in line.diffs]
    python, native = _hinted(line, evidence)
    plain_inside = sum(plain[low:high])
    hinted_inside = sum(python[low:high]) + sum(native[low:high])

    honest = HINTS_ARE_HONEST * hinted_inside / (sum(python) + sum(native))
    trust = honest / (honest + (1 - HINTS_ARE_HONEST) * plain_inside / sum(plain))

    def before(weights: list[float], total: float) -> list[float]:
        return [weight / total for weight in accumulate(weights[low:high], initial=0.0)]

    sides = before(python, hinted_inside), before(native, hinted_inside)
    overall = [
        trust * (in_python + in_native) + (1 - trust) * unhinted
        for in_python, in_native, unhinted in zip(*sides, before(plain, plain_inside), strict=True)
    ]
    return Belief(overall, *sides, trust)


def hint_rates(evidence: Evidence) -> tuple[float, float]:
    """The chance that a hint reproduces where the bug is, and where it is not."""
    hits, misses = evidence.hits_and_misses()
    rate = hits / (hits + misses) if misses else 1.0
    return HINT_ACCURACY * rate, (1 - HINT_ACCURACY) * rate


def _hinted(line: SearchLine, evidence: Evidence) -> tuple[list[float], list[float]]:
    """The weight of each change's Python side and native side, given every hint.

    A run of one commit's Python on another's library tells of Python changes before the first, and
    of native changes before the second.
    """
    true, false = hint_rates(evidence)
    log_odds = {"reproduced": math.log(true / false), "passed": math.log((1 - true) / (1 - false))}
    seen = [(probe.ref, probe.library, state) for probe, state in evidence.hints.items()]
    seen += [(ref, ref, state) for ref, state in evidence.wheels.items()]
    python_steps, native_steps = [0.0] * len(line.refs), [0.0] * len(line.refs)
    for package, library, state in seen:
        if state not in UNTESTABLE and package in line.position and library in line.position:
            python_steps[line.position[package]] -= log_odds[state]
            native_steps[line.position[library]] -= log_odds[state]

    python_logs, native_logs = list(accumulate(python_steps)), list(accumulate(native_steps))
    peak = max(*python_logs, *native_logs)
    python, native = [], []
    for change, python_log, native_log in zip(line.diffs, python_logs, native_logs, strict=False):
        python_prior, native_prior = _prior(change)
        python.append(python_prior * math.exp(max(python_log - peak, -100)))
        native.append(native_prior * math.exp(max(native_log - peak, -100)))
    for at in set(turning_points(line, evidence)):
        python[at], native[at] = python[at] * _TURNING, native[at] * _TURNING
    return python, native


def _prior(change: Diff) -> tuple[float, float]:
    if change.python and change.native:
        return change.python / 2, change.native / 2
    return change.python, change.native or (0.0 if change.python else _INERT)
