"""Choose the probes that narrow the range most for their expected build and run time."""

import math
from bisect import bisect, insort
from collections.abc import Iterator
from itertools import pairwise

from lab.bisect.search.belief import Belief, compute_belief, hint_rates
from lab.bisect.search.evidence import UNTESTABLE, Evidence, Probe
from lab.bisect.search.line import Costs, SearchLine, build_seconds, reuse_ranks
from lab.bisect.search.reach import new_failure_points, reach_of

# A stretch between two untestable commits is sampled until no gap in it is longer than this share
# of the remaining range. Testing all of it would cost a build for every commit.
_SAMPLED_GAP = 1 / 8
# A hint that gives fewer bits of information than this is not worth running.
_MIN_HINT_BITS = 0.02
# A probe that gives fewer bits than this only separates commits that change no running code.
_MIN_PROBE_BITS = 1e-5
# A build must give at least this share of the information of the most informative build. A cheap
# build close to an end saves nothing: it only postpones the header change that makes the other
# builds expensive.
_MIN_BUILD_INFORMATION_SHARE = 0.8
# Among builds that score at least this share of the best score, the search picks the one that other
# bisects are most likely to reuse.
_NEAR_BEST_SHARE = 0.9
# Another probe joins a parallel batch only if it scores more than this share of the best probe's
# score, because the batch lasts as long as its slowest member.
_MIN_BATCH_SCORE_SHARE = 0.2


def choose(
    line: SearchLine,
    bracket: tuple[int, int],
    evidence: Evidence,
    costs: Costs,
    *,
    jobs: int = 1,
    hints: bool = True,
) -> list[Probe]:
    """Return up to `jobs` probes to run next, between the two positions in `bracket`.

    If the best probe needs a build, a single cheap hint may be returned instead. Return an empty
    list if no ref strictly inside the bracket is worth running.
    """
    low, high = bracket
    testable = _testable_chances(line, low, high, evidence)
    if not any(testable):
        return []
    belief = compute_belief(line, low, high, evidence)
    builds = build_seconds(line, costs)[low : high + 1]
    ranks = reuse_ranks(line, costs)[low : high + 1]
    offsets, score = _best_splits(belief.overall, testable, builds, ranks, costs.run, jobs)

    if hints and builds[offsets[0]] > 0:
        bits, hint = max(_candidate_hints(line, low, high, evidence, belief), default=(0.0, None))
        if hint and bits > _MIN_HINT_BITS and bits / costs.run > score:
            return [hint]
        if hint := _hint_towards_new_failure(line, low, high, evidence):
            return [hint]
        if probe := _probe_at_new_failure(line, low, high, evidence, testable):
            return [probe]
    return [Probe(line.refs[low + offset]) for offset in offsets]


def _best_splits(
    cumulative: list[float],
    testable: list[float],
    builds: list[float],
    ranks: list[int],
    run_seconds: float,
    jobs: int,
) -> tuple[list[int], float]:
    """Greedily pick up to `jobs` positions to probe, by the information that each adds per second.

    `cumulative` is the probability that the culprit lies before each position. Return the chosen
    positions and the best score among them, in bits per second.
    """
    cuts = [0, len(cumulative) - 1]
    chosen: dict[int, float] = {}

    def gain(at: int) -> float:
        right = bisect(cuts, at)
        start, end = cumulative[cuts[right - 1]], cumulative[cuts[right]]
        mass = end - start
        return testable[at] * mass * _entropy((cumulative[at] - start) / mass) if mass > 0 else 0.0

    while len(chosen) < jobs:
        bits = {at: gain(at) for at, chance in enumerate(testable) if chance and at not in chosen}
        min_bits = _MIN_BUILD_INFORMATION_SHARE * max(bits.values(), default=0.0)
        # Nothing new is built while a probe on an existing build can still narrow the range.
        already_built = [at for at in bits if not builds[at] and bits[at] > _MIN_PROBE_BITS]
        eligible = already_built or [at for at in bits if bits[at] >= min_bits]
        scores = {at: bits[at] / (run_seconds + builds[at]) for at in eligible}
        best = max(scores, key=scores.__getitem__, default=None)
        if best is None or (
            chosen and scores[best] <= _MIN_BATCH_SCORE_SHARE * max(chosen.values())
        ):
            break
        if builds[best]:
            near_best = (at for at in scores if scores[at] >= _NEAR_BEST_SHARE * scores[best])
            best = max(near_best, key=lambda at: (ranks[at], scores[at]))
        chosen[best] = scores[best]
        insort(cuts, best)
    return list(chosen), max(chosen.values())


def _testable_chances(line: SearchLine, low: int, high: int, evidence: Evidence) -> list[float]:
    """Return, for each ref from `low` to `high`, the chance that testing it gives a usable verdict.

    Broken commits come in stretches, so the chance falls near a ref that is known to be untestable.
    """
    broken_trees = {
        line.trees[line.position[ref]]
        for ref in evidence.runs
        if ref in line.position and evidence.state(ref) in UNTESTABLE
    }
    broken = {at for at in range(low, high) if line.trees[at] in broken_trees}
    chances = [0.0] * (high - low + 1)
    for left, right in pairwise(sorted(broken | {low, high})):
        gap = right - left
        if left in broken and right in broken and gap <= _SAMPLED_GAP * (high - low):
            continue
        for at in range(left + 1, right):
            from_left = (at - left) / gap if left in broken else 1.0
            from_right = (right - at) / gap if right in broken else 1.0
            chances[at - low] = from_left * from_right
    return chances


def _candidate_hints(
    line: SearchLine, low: int, high: int, evidence: Evidence, belief: Belief
) -> Iterator[tuple[float, Probe]]:
    """Yield each untried hint, preceded by the bits of information that it is expected to give.

    Each hint runs the Python of a ref between `low` and `high` on the native library of one of
    those two bounds.
    """
    rate_with_bug, rate_without_bug = hint_rates(evidence)
    noise_with_bug, noise_without_bug = _entropy(rate_with_bug), _entropy(rate_without_bug)
    for end in (low, high):
        if evidence.state(line.refs[end]) not in ("passed", "reproduced"):
            continue
        hint_reach = reach_of(line, end, 1 if end == low else -1, evidence)
        tried, reach = (
            hint_reach.tried,
            math.inf if hint_reach.first_broken is None else abs(hint_reach.first_broken - end),
        )
        for at in range(low, high + 1):
            distance = abs(at - end)
            if distance >= reach or line.packages[at] in tried:
                continue
            bug_chance = belief.python[at - low] + belief.native[end - low]
            noise = bug_chance * noise_with_bug + (1 - bug_chance) * noise_without_bug
            bits = (
                _entropy(bug_chance * rate_with_bug + (1 - bug_chance) * rate_without_bug) - noise
            )
            yield bits * belief.trust * (1 - distance / reach), Probe(line.refs[at], line.refs[end])


def _hint_towards_new_failure(
    line: SearchLine, low: int, high: int, evidence: Evidence
) -> Probe | None:
    """Return a hint that locates where other commits' Python stops working on a bound's library.

    The hint halves the stretch between the last commit whose Python behaves like the bound and the
    first whose Python fails another way. Return None if there is no such stretch to halve.
    """
    for end, inward in ((high, -1), (low, 1)):
        if evidence.state(line.refs[end]) in ("passed", "reproduced"):
            reach = reach_of(line, end, inward, evidence)
            between = [at for at in reach.python_diffs_between(line) if low <= at < high]
            if reach.broken_state and len(between) > 1:
                at = between[len(between) // 2]
                if line.packages[at] not in reach.tried:
                    return Probe(line.refs[at], line.refs[end])
    return None


def _probe_at_new_failure(
    line: SearchLine, low: int, high: int, evidence: Evidence, testable: list[float]
) -> Probe | None:
    """Return a probe at or next to a commit whose Python fails in a new way on another library.

    Such a commit changes both the Python and the native code that the script runs, so it is built
    before any other commit. Return None if there is no such commit left to test.
    """
    edges = sorted({at for at in new_failure_points(line, evidence) if low <= at < high})
    sides = (side for at in edges for side in (at, at + 1) if testable[side - low])
    return next((Probe(line.refs[side]) for side in sides), None)


def _entropy(chance: float) -> float:
    if not 0 < chance < 1:
        return 0.0
    return -chance * math.log2(chance) - (1 - chance) * math.log2(1 - chance)
