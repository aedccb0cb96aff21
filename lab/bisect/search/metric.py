"""Compare noisy measurements, using interleaved repeats and an exact Mann-Whitney test."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median

from lab.bisect.search.evidence import State

# The samples are tested after each of these numbers of rounds. The allowed error rate is divided
# equally among the tests.
TEST_AFTER_ROUNDS = (6, 12, 24)
# A smaller relative growth counts as no change even if it is statistically significant, because two
# builds of the same source can show such small differences.
MIN_GROWTH = 0.03

# A sampler measures the given refs in turn for a number of rounds, and returns a list of values for
# each ref. A later call with more rounds keeps the earlier values. It returns None if a ref cannot
# be measured.
Sampler = Callable[[Sequence[str], int], Sequence[Sequence[float]] | None]


@dataclass(frozen=True)
class Comparison:
    """The medians of a good and a bad ref, and whether the bad ref is significantly higher."""

    good: float
    bad: float
    rounds: int
    # `p_value` is the chance that the bad ref would measure this high if nothing grew. `p_if_grown`
    # is the chance that it would measure this low if the metric did grow.
    p_value: float
    p_if_grown: float
    grew: bool


def compare(sample: Sampler, good: str, bad: str, confidence: float) -> Comparison | None:
    """Measure two refs until it is clear whether `bad` is higher, or until the rounds run out.

    Return None if either ref cannot be measured.
    """
    alpha = (1 - confidence) / len(TEST_AFTER_ROUNDS)
    for rounds in TEST_AFTER_ROUNDS:
        values = sample([good, bad], rounds)
        if values is None:
            return None
        low, high = values
        threshold = [value + abs(value) * MIN_GROWTH for value in low]
        p_value, p_if_grown = p_higher(high, low), p_higher(threshold, high)
        grew = p_value <= alpha and median(high) > median(threshold)
        if grew or p_if_grown <= alpha or len({*low, *high}) == 1:
            break
    p_value, p_if_grown = (min(1.0, p * len(TEST_AFTER_ROUNDS)) for p in (p_value, p_if_grown))
    return Comparison(median(low), median(high), rounds, p_value, p_if_grown, grew)


def classify(sample: Sampler, ref: str, good: str, bad: str, confidence: float) -> State:
    """Return `passed` if `ref` measures nearer the good end, or `reproduced` if nearer the bad.

    Return `failed` if the measurements are inconclusive. Both ends are measured again alongside
    `ref`, because a machine's speed drifts.
    """
    alpha = (1 - confidence) / len(TEST_AFTER_ROUNDS)
    for rounds in TEST_AFTER_ROUNDS:
        values = sample([ref, good, bad], rounds)
        if values is None:
            break
        own, low, high = values
        halfway = [(one + other) / 2 for one, other in zip(low, high, strict=True)]
        if p_higher(own, halfway) <= alpha:
            return "reproduced"
        if p_higher(halfway, own) <= alpha:
            return "passed"
    return "failed"


def p_higher(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the one-sided Mann-Whitney p-value for the first sample being higher than the second.

    A tie counts as not higher, which makes the test conservative.
    """
    not_above = sum(one <= other for one in first for other in second)
    orders = sum(_orders(len(first), len(second), pairs) for pairs in range(not_above + 1))
    return orders / math.comb(len(first) + len(second), len(first))


@cache
def _orders(m: int, n: int, pairs: int) -> int:
    """Count the orderings of two samples of sizes m and n with exactly `pairs` inversions."""
    if not 0 <= pairs <= m * n:
        return 0
    if m == 0 or n == 0:
        return 1
    return _orders(m - 1, n, pairs) + _orders(m, n - 1, pairs - m)
