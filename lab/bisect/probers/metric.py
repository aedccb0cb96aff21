"""Bisect a measurement: wall time, peak memory, or a number that the script prints."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from lab import progress
from lab.bisect.journal import SavedRun
from lab.bisect.probers.base import Prober
from lab.bisect.probers.numbers import BEFORE_NUMBER, NUMBER, Reading, read_number
from lab.bisect.request import Request
from lab.bisect.search.answer import Answer
from lab.bisect.search.evidence import Evidence, Probe, State
from lab.bisect.search.graph import Graph, between, path
from lab.bisect.search.metric import TEST_AFTER_ROUNDS, Comparison, classify, compare
from lab.errors import InputError
from lab.report.bisect.model import Growth, abbreviate
from lab.text import format_size


@dataclass(frozen=True)
class Metric:
    """The quantity that `--metric` measures: `time`, `memory`, or a pattern to find in the output.

    For a pattern, the value is its first group or, if it has no group, the number that follows it.
    """

    name: str

    def __post_init__(self) -> None:
        try:
            self.pattern()
        except re.error as error:
            raise InputError(
                f"--metric {self.name!r} is not a regular expression: {error}.",
                "Give time, memory, or a pattern such as 'latency: (\\S+) ms'.",
            ) from None

    def reading(self, run: SavedRun, output: str) -> Reading | None:
        """Return the metric's value in a run, or None if the run failed or has no such value."""
        if run.outcome is None or run.outcome.kind != "ok" or run.outcome.skipped:
            return None
        if self.name in ("time", "memory"):
            value = run.script_seconds if self.name == "time" else run.peak_memory
            return None if value is None else Reading(value, "")
        found = next(reversed(list(self.pattern().finditer(output))), None)
        if not (found and found[1]):
            return None
        return read_number(found[1], output[found.end(1) :].partition("\n")[0])

    def show(self, value: float) -> str:
        units = {"time": f"{value:.3g} s", "memory": format_size(value)}
        return units.get(self.name, f"{value:.4g}")

    def pattern(self) -> re.Pattern[str]:
        given = re.compile(self.name, re.MULTILINE)
        labelled = f"(?:{self.name}){BEFORE_NUMBER}({NUMBER})"
        return given if given.groups else re.compile(labelled, re.MULTILINE)


@dataclass
class MetricProber(Prober):
    """A prober for `--metric`, under which a ref "reproduces" if it measures like the bad end.

    Runs never overlap, so that they cannot disturb each other's measurements.
    """

    # Each probe is measured together with both ends, at least until the first significance test.
    runs_per_probe = 3 * TEST_AFTER_ROUNDS[0]
    failed_description = "gives no clear measurement"

    @staticmethod
    def applies(request: Request) -> bool:
        return request.metric is not None

    def __post_init__(self) -> None:
        self.metric = Metric(self.request.metric or "")
        self.comparison: Comparison | None = None
        self._ends = ("", "")
        # Every value is converted to the unit of the first reading.
        self._unit: str | None = None
        self._states: dict[str, State] = {}

    def check_ends(self, graph: Graph, good: str | None, bad: str) -> Answer | None:
        assert good, "a request for a metric has both ends"
        self._ends = good, bad
        found = self.comparison = compare(self._sample, good, bad, self.request.confidence)
        grew = bool(found and found.grew)
        for end in filter(self.runner.runs_of, (bad, good)):
            state: State = "reproduced" if grew and end == bad else "passed"
            self._states[end] = self._unmeasurable_state(end) or state
        if grew:
            return None
        confidence = 1 - found.p_if_grown if found else 1.0
        return Answer("no-change", good, bad, confidence=confidence, lines=[path(graph, good, bad)])

    def check_answer(self, graph: Graph, answer: Answer) -> Answer:
        """Measure the last pair again, and widen the answer to the whole range unless they differ.

        The check uses new runs, because the runs that selected the pair are biased in its favour.
        """
        assert self.comparison
        last = compare(self._sample, answer.good, answer.bad, self.request.confidence)
        if last and last.grew:
            self.comparison = last
            return replace(answer, confidence=1 - last.p_value)
        # The metric grew in several steps, none of which is significant on its own.
        confidence = 1 - self.comparison.p_value
        return Answer("range", *self._ends, between(graph, *self._ends), confidence, answer.lines)

    def run(self, probes: Sequence[Probe]) -> list[State]:
        for ref, _ in probes:
            state = classify(self._sample, ref, *self._ends, self.request.confidence)
            self._states[ref] = state = self._unmeasurable_state(ref) or state
            detail = self.detail(self.runner.runs_of(ref))
            progress.notice(f"  {abbreviate(ref)}: {state}, {detail}")
        return [self._states[ref] for ref, _ in probes]

    def judge(self, run: SavedRun) -> State:
        return self._states.get(run.ref, "failed")

    def evidence(self) -> Evidence:
        return Evidence({ref: Counter([state]) for ref, state in self._states.items()})

    def detail(self, runs: Sequence[SavedRun]) -> str:
        values = [value for value in map(self._value, runs) if value is not None]
        if len(values) < len(runs):
            return super().detail(runs) or f"It printed no number for {self.metric.name}"
        return f"median {self.metric.show(median(values))}"

    def reason(self, answer: Answer) -> str:
        found, show = self.comparison, self.metric.show
        if answer.status == "range":
            return "The ends differ, but no adjacent pair clearly does: the growth may be gradual."
        if found is None:
            end = answer.bad if self._unmeasurable_state(answer.bad) else answer.good
            return f"{abbreviate(end)} cannot be measured: {self.detail(self.runner.runs_of(end))}"
        noisy = found.p_if_grown > 1 - self.request.confidence
        return (
            f"The bad end does not measure clearly higher: median {show(found.bad)} against "
            f"{show(found.good)} over {found.rounds} interleaved rounds (p = {found.p_value:.2g})."
            + " The runs vary too much to rule out a small growth."
            * noisy
        )

    def notes(self, answer: Answer, evidence: Evidence) -> Iterator[str]:
        if (found := self.comparison) and answer.status == "found":
            yield (
                f"{self.metric.name} is {self.metric.show(found.good)} at {abbreviate(answer.good)}"
                f" and {self.metric.show(found.bad)} at {abbreviate(answer.bad)}: medians of "
                f"{found.rounds} interleaved rounds (p = {found.p_value:.2g})."
            )

    def growth(self, is_fix: bool) -> Growth | None:
        if not (found := self.comparison):
            return None
        before, after = (found.bad, found.good) if is_fix else (found.good, found.bad)
        return Growth(self.metric.name, before, after, found.rounds, found.p_value)

    def _sample(self, refs: Sequence[str], rounds: int) -> list[list[float]] | None:
        """Measure the refs in turn for `rounds` rounds, and return a list of values for each ref.

        Saved runs are reused. Return None if any run gives no value.
        """
        group = " ".join(refs)
        columns: dict[str, list[float]] = {ref: [] for ref in refs}
        # Every other round runs in reverse order, so that no ref always follows the same ref. The
        # bad end, which is last in `refs`, runs first.
        order = [ref for turn in range(rounds) for ref in refs[:: 1 if turn % 2 else -1]]
        with progress.step(f"Measuring {', '.join(map(abbreviate, refs))}", len(order)) as step:
            for ref in order:
                saved = [run for run in self.runner.runs_of(ref) if run.group == group]
                runs = saved[len(columns[ref]) :] or self.runner.run([Probe(ref)], group=group)
                if (value := self._value(runs[0])) is None:
                    return None
                columns[ref].append(value)
                step.advance()
        return list(columns.values())

    def _value(self, run: SavedRun) -> float | None:
        """Return a run's measurement in the common unit, or None if it has no comparable value."""
        bad_end = self.runner.runs_of(self.runner.space.bad)[:1] if run.tests else []
        # A run whose tests differ from the bad end's has measured different work.
        if any(run.tests != other.tests for other in bad_end):
            return None
        output = self.runner.journal.output(run)
        # If the output was truncated, only a number after the cut is certain to be the last one.
        tail = output.rpartition("\n[...]\n")[2] if run.output_cut else output
        if (reading := self.metric.reading(run, tail)) is None:
            return None
        self._unit = reading.unit if self._unit is None else self._unit
        return reading.value_in(self._unit)

    def _unmeasurable_state(self, ref: str) -> State | None:
        """Return `failed` or `unbuildable` if a run of `ref` gave no measurement, else None."""
        for run in self.runner.runs_of(ref):
            if self._value(run) is None:
                return "failed" if run.ran else "unbuildable"
        return None
