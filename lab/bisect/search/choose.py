"""Choose the probes with the most information per expected second."""

import math
from bisect import bisect, insort
from collections.abc import Iterator
from itertools import pairwise

from lab.bisect.search.belief import Belief, believe, hint_rates
from lab.bisect.search.evidence import UNTESTABLE, Evidence, Probe
from lab.bisect.search.line import Costs, SearchLine, build_seconds, landmarks
from lab.bisect.search.reach import reach_of, turning_points

# A stretch between two untestable commits is sampled until no gap in it is longer than this share
# of the bracket. Testing all of it would cost a build for every commit.
_SAMPLED_GAP = 1 / 8
# A hint that would tell less than this many bits is not worth even a run.
_LEAST_HINT = 0.02
# Below this, a probe only tells apart commits that change nothing that runs.
_LEAST_PROBE = 1e-5
# A build has to tell this share of what the most telling one would. A cheap build close to an end
# is a false bargain: it only puts off the header change that makes the others dear.
_WORTH_A_BUILD = 0.8
# Of builds that are this nearly as good a bargain as the best, the landmark is taken.
_ABOUT_AS_GOOD = 0.9
# A further probe joins a batch only if it is nearly as good a bargain as the first, since the batch
# lasts as long as its slowest member.
_FAIR_SHARE = 0.2


def choose(
    line: SearchLine,
    bracket: tuple[int, int],
    evidence: Evidence,
    costs: Costs,
    *,
    jobs: int = 1,
    hints: bool = True,
) -> list[Probe]:
    """Up to `jobs` probes strictly inside the bracket; none if no ref there is worth running."""
    low, high = bracket
    testable = _testable(line, low, high, evidence)
    if not any(testable):
        return []
    belief = believe(line, low, high, evidence)
    builds = build_seconds(line, costs)[low : high + 1]
    ranks = landmarks(line, costs)[low : high + 1]
    offsets, score = _best_splits(belief.overall, testable, builds, ranks, costs.run, jobs)

    if hints and builds[offsets[0]] > 0:
        bits, hint = max(_hints(line, low, high, evidence, belief), default=(0.0, None))
        if hint and bits > _LEAST_HINT and bits / costs.run > score:
            return [hint]
        if hint := _towards_a_turn(line, low, high, evidence):
            return [hint]
        if turn := _at_a_turn(line, low, high, evidence, testable):
            return [turn]
    return [Probe(line.refs[low + offset]) for offset in offsets]


def _best_splits(
    before: list[float],
    testable: list[float],
    builds: list[float],
    ranks: list[int],
    run: float,
    jobs: int,
) -> tuple[list[int], float]:
    """Greedily, the places that add most to those already chosen, and the first's bits a second."""
    cuts = [0, len(before) - 1]
    chosen: dict[int, float] = {}

    def gain(at: int) -> float:
        right = bisect(cuts, at)
        start, end = before[cuts[right - 1]], before[cuts[right]]
        mass = end - start
        return testable[at] * mass * _entropy((before[at] - start) / mass) if mass > 0 else 0.0

    while len(chosen) < jobs:
        bits = {at: gain(at) for at, chance in enumerate(testable) if chance and at not in chosen}
        enough = _WORTH_A_BUILD * max(bits.values(), default=0.0)
        # No build is spent while a library that exists has anything left to tell.
        free = [at for at in bits if not builds[at] and bits[at] > _LEAST_PROBE]
        worthy = free or [at for at in bits if bits[at] >= enough]
        scores = {at: bits[at] / (run + builds[at]) for at in worthy}
        best = max(scores, key=scores.__getitem__, default=None)
        if best is None or (chosen and scores[best] <= _FAIR_SHARE * max(chosen.values())):
            break
        if builds[best]:
            alike = (at for at in scores if scores[at] >= _ABOUT_AS_GOOD * scores[best])
            best = max(alike, key=lambda at: (ranks[at], scores[at]))
        chosen[best] = scores[best]
        insort(cuts, best)
    return list(chosen), max(chosen.values())


def _testable(line: SearchLine, low: int, high: int, evidence: Evidence) -> list[float]:
    """For each ref of the bracket, the chance that a run of it would tell something.

    Breakage comes in stretches, so the chance falls towards a ref that is known to be untestable.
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


def _hints(
    line: SearchLine, low: int, high: int, evidence: Evidence, belief: Belief
) -> Iterator[tuple[float, Probe]]:
    """Each new run of some Python in the bracket on the library of an end, with its bits."""
    true, false = hint_rates(evidence)
    true_noise, false_noise = _entropy(true), _entropy(false)
    for end in (low, high):
        if evidence.state(line.refs[end]) not in ("passed", "reproduced"):
            continue
        found = reach_of(line, end, 1 if end == low else -1, evidence)
        tried, reach = found.tried, math.inf if found.fails is None else abs(found.fails - end)
        for at in range(low, high + 1):
            distance = abs(at - end)
            if distance >= reach or line.packages[at] in tried:
                continue
            bad = belief.python[at - low] + belief.native[end - low]
            noise = bad * true_noise + (1 - bad) * false_noise
            bits = _entropy(bad * true + (1 - bad) * false) - noise
            yield bits * belief.trust * (1 - distance / reach), Probe(line.refs[at], line.refs[end])


def _towards_a_turn(line: SearchLine, low: int, high: int, evidence: Evidence) -> Probe | None:
    """A hint that halves the stretch in which Python stops behaving as an end does."""
    for end, inward in ((high, -1), (low, 1)):
        if evidence.state(line.refs[end]) in ("passed", "reproduced"):
            reach = reach_of(line, end, inward, evidence)
            between = [at for at in reach.between(line) if low <= at < high]
            if reach.turns_to and len(between) > 1:
                at = between[len(between) // 2]
                if line.packages[at] not in reach.tried:
                    return Probe(line.refs[at], line.refs[end])
    return None


def _at_a_turn(
    line: SearchLine, low: int, high: int, evidence: Evidence, testable: list[float]
) -> Probe | None:
    """One side of a commit whose Python makes the script fail in a new way on another library.

    Such a commit changes both sides of what the script runs, so it is built before any other.
    """
    edges = sorted({at for at in turning_points(line, evidence) if low <= at < high})
    sides = (side for at in edges for side in (at, at + 1) if testable[side - low])
    return next((Probe(line.refs[side]) for side in sides), None)


def _entropy(chance: float) -> float:
    if not 0 < chance < 1:
        return 0.0
    return -chance * math.log2(chance) - (1 - chance) * math.log2(1 - chance)
