"""Estimate where the culprit probably is. This orders the probes but never decides the answer."""

import math
from dataclasses import dataclass
from itertools import accumulate

from lab.bisect.search.evidence import UNTESTABLE, Evidence
from lab.bisect.search.line import Diff, SearchLine
from lab.bisect.search.reach import new_failure_points

# The first value is the chance that a single hint is right. The second is the chance that the hints
# as a whole point at the culprit rather than somewhere else. Because it is below 1, one or two real
# probes can outweigh any number of misleading hints.
HINT_ACCURACY = 0.9
HINTS_RELIABILITY = 0.9
# A commit that changes no running code is almost certainly innocent. It keeps a tiny weight so that
# it is still tested, which needs no build, when it is the culprit's parent.
_INERT_WEIGHT = 1e-7
# A commit is this many times likelier to be the culprit if its Python makes the script fail in a
# new way on a library built without the commit. In TVM, only about one innocent commit in several
# dozen does that.
_NEW_FAILURE_WEIGHT = 50.0


@dataclass(frozen=True)
class Belief:
    """For each ref still being searched, the probability that the culprit lies before that ref."""

    overall: list[float]
    # The same probabilities if the hints are reliable, split by whether the culprit's Python code
    # or its native code is to blame.
    python: list[float]
    native: list[float]
    # The probability that the hints are reliable.
    trust: float


def compute_belief(line: SearchLine, low: int, high: int, evidence: Evidence) -> Belief:
    """Return the probability distribution of the culprit between positions `low` and `high`.

    It mixes a uniform distribution with one that the hints weight. The hints count for less once
    real probes have ruled out the commits that they pointed at.
    """
    uniform = [1.0 if change.python or change.native else _INERT_WEIGHT for change in line.diffs]
    python, native = _hinted_weights(line, evidence)
    uniform_inside = sum(uniform[low:high])
    hinted_inside = sum(python[low:high]) + sum(native[low:high])

    reliable = HINTS_RELIABILITY * hinted_inside / (sum(python) + sum(native))
    trust = reliable / (reliable + (1 - HINTS_RELIABILITY) * uniform_inside / sum(uniform))

    def cumulative(weights: list[float], total: float) -> list[float]:
        return [weight / total for weight in accumulate(weights[low:high], initial=0.0)]

    sides = cumulative(python, hinted_inside), cumulative(native, hinted_inside)
    overall = [
        trust * (in_python + in_native) + (1 - trust) * unhinted
        for in_python, in_native, unhinted in zip(
            *sides, cumulative(uniform, uniform_inside), strict=True
        )
    ]
    return Belief(overall, *sides, trust)


def hint_rates(evidence: Evidence) -> tuple[float, float]:
    """Return the chance that a hint reproduces when the bug is present, and when it is absent."""
    hits, misses = evidence.hits_and_misses()
    rate = hits / (hits + misses) if misses else 1.0
    return HINT_ACCURACY * rate, (1 - HINT_ACCURACY) * rate


def _hinted_weights(line: SearchLine, evidence: Evidence) -> tuple[list[float], list[float]]:
    """Return two lists that weight each change's Python code and native code as the culprit.

    The weights reflect every hint. A run of commit A's Python on commit B's library is evidence
    about the Python changes before A and about the native changes before B.
    """
    rate_with_bug, rate_without_bug = hint_rates(evidence)
    log_odds = {
        "reproduced": math.log(rate_with_bug / rate_without_bug),
        "passed": math.log((1 - rate_with_bug) / (1 - rate_without_bug)),
    }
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
    for index in set(new_failure_points(line, evidence)):
        python[index], native[index] = (
            python[index] * _NEW_FAILURE_WEIGHT,
            native[index] * _NEW_FAILURE_WEIGHT,
        )
    return python, native


def _prior(change: Diff) -> tuple[float, float]:
    """Return the weights of a change's Python code and native code before any hint has run."""
    if change.python and change.native:
        return change.python / 2, change.native / 2
    return change.python, change.native or (0.0 if change.python else _INERT_WEIGHT)
