import random
from dataclasses import replace

from lab.bisect.search.choose import choose
from lab.bisect.search.estimate import estimate
from lab.bisect.search.evidence import Evidence, Probe
from lab.bisect.search.find import find
from lab.bisect.search.graph import chain
from lab.bisect.search.line import Costs, Diff, SearchLine
from lab.bisect.search.narrow import Search
from tests.support.histories import History

SOURCE = Diff(native=1, rebuild=0.002)
BUILDS = Costs(run=5, link=60, compile=1800, built=frozenset({"0", "100"}))


def line_of(changes):
    return SearchLine([str(at) for at in range(len(changes) + 1)], changes)


def chosen(changes, costs=BUILDS, wheels=None, **options):
    evidence = Evidence(wheels=wheels or {})
    evidence.add(Probe("0"), "passed")
    evidence.add(Probe("100"), "reproduced")
    probes = choose(line_of(changes), (0, 100), evidence, costs, **options)
    return [int(probe.ref) for probe in probes]


def test_with_equal_costs_it_takes_the_middle():
    assert chosen([SOURCE] * 100, Costs()) == [50]


def test_jobs_spread_over_the_bracket():
    assert sorted(chosen([SOURCE] * 100, Costs(), jobs=3)) == [25, 50, 75]


def test_it_stops_short_of_a_header_change_near_the_middle():
    changes = [SOURCE] * 100
    changes[44] = changes[70] = Diff(native=1, rebuild=0.9)
    assert 25 <= chosen(changes)[0] <= 44


def test_a_library_that_exists_goes_before_any_build():
    costs = Costs(run=5, link=60, compile=1800, built=frozenset({"0", "7", "100"}))
    assert chosen([SOURCE] * 100, costs) == [7]


def test_a_wheel_draws_the_probe_to_its_side():
    assert chosen([SOURCE] * 100, Costs(), wheels={"40": "reproduced"})[0] < 30


def test_a_suspect_commit_draws_the_probe_to_itself():
    changes = [SOURCE] * 100
    changes[79] = Diff(native=500)
    assert chosen(changes, Costs()) in ([79], [80])


def test_an_estimate_counts_no_build_where_only_python_changes():
    python = estimate(line_of([Diff(python=1)] * 100), BUILDS, 0.99)
    native = estimate(line_of([SOURCE] * 100), BUILDS, 0.99)
    assert (python.builds, python.seconds) == (0, python.runs * 5)
    assert 6 <= native.builds <= 8


def test_searches_over_ranges_that_differ_a_little_build_the_same_commit():
    def depth_of_first_probe(start):
        depths = {str(at): start + at for at in range(101)}
        return start + chosen([Diff(native=1, rebuild=1)] * 100, replace(BUILDS, depths=depths))[0]

    assert {depth_of_first_probe(start) for start in range(965, 985)} == {1024}


def test_a_commit_whose_python_fails_in_a_new_way_on_the_old_library_is_built_next():
    """As the fix of case-6432 did. Python from farther away did not load at all."""
    refs, built = [str(at) for at in range(44)], []

    def run(probes):
        ((ref, library),) = probes
        if library is None:
            built.extend({ref} - set(built))
            return ["reproduced" if int(ref) > 30 else "passed"]
        if int(library) <= 30:
            return ["unbuildable" if abs(int(ref) - int(library)) > 20 else "passed"]
        return ["reproduced" if int(ref) > 30 else "failed" if int(ref) > 25 else "unbuildable"]

    def costs():
        return replace(BUILDS, built=frozenset(built))

    search = Search(run, lambda _: [Diff(1, 1, 0.1)] * 43, costs)
    assert find(chain(refs), "0", "43", search).bad == "31"
    assert sorted(built) == ["30", "31", "43"]


def test_a_commit_whose_python_fails_in_a_new_way_is_built_before_any_other():
    class Turning(History):
        def _hint(self, probe):
            has_it = [self.has(ref, self.culprit) for ref in (probe.ref, probe.library)]
            return "failed" if has_it[0] != has_it[1] else self.truth(probe.library)

    for culprit in (3, 17, 40):
        history = Turning(random.Random(0), culprit=str(culprit))
        history.new = history.commit()
        for _ in range(43):
            history.new = history.commit(history.new, python=True, native=True)
        assert history.search()[0].candidates == [str(culprit)]
        assert history.built == {str(culprit - 1), str(culprit), history.new}
