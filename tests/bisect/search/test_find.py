import copy
import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lab.bisect.search.evidence import Evidence, Probe
from lab.bisect.search.find import find
from lab.bisect.search.line import Costs
from lab.bisect.search.narrow import Search
from lab.bisect.search.suspect import prove_suspect
from tests.support.histories import History, generate, linear


def check_many(seeds):
    nameable = named = 0
    for seed in seeds:
        history = generate(seed)
        answer, evidence = history.search(jobs=1 + seed % 3)
        assert history.culprit in answer.candidates, seed
        assert (evidence.state(answer.good), evidence.state(answer.bad)) == ("passed", "reproduced")
        assert answer.confidence >= 0.99
        if answer.status == "found":
            parent, child = (answer.bad, answer.good) if history.fix else (answer.good, answer.bad)
            assert answer.candidates == [child] == [history.culprit], seed
            assert parent in history.graph[child]
        if history.can_be_named():
            nameable += 1
            named += answer.status == "found"
    assert named >= 0.95 * nameable > 0


def test_no_wrong_commit_is_named_and_every_range_holds_the_culprit():
    check_many(range(250))


@pytest.mark.slow
def test_no_wrong_commit_is_named_in_ten_thousand_histories():
    check_many(range(10_000))


@pytest.mark.parametrize("cases", [200, pytest.param(3000, marks=pytest.mark.slow)])
def test_at_most_one_in_a_hundred_flaky_answers_is_wrong(cases):
    histories = [generate(seed, flaky=True) for seed in range(cases)]
    wrong = [
        history for history in histories if history.culprit not in history.search()[0].candidates
    ]
    assert len(wrong) <= cases / 100


def test_every_small_history_gets_the_tightest_answer():
    for length in range(1, 6):
        for culprit in range(1, length + 1):
            for broken in itertools.product([False, True], repeat=length - 1):
                stretches = [(str(i + 1), str(i + 2), "failed") for i, b in enumerate(broken) if b]
                testable = [0, *(i + 1 for i, b in enumerate(broken) if not b), length]
                low = max(at for at in testable if at < culprit)
                high = min(at for at in testable if at >= culprit)

                answer, _ = linear(length, culprit, stretches=stretches).search()

                assert (answer.good, answer.bad) == (str(low), str(high))
                assert answer.status == ("found" if high == low + 1 else "range")
                assert answer.candidates == [str(at) for at in range(low + 1, high + 1)]


def test_the_bad_end_runs_first_and_a_dear_good_end_not_at_all():
    history = linear(100, 60)
    history.search()
    assert history.asked[0] == Probe("100")
    assert Probe("0") not in history.asked


def test_a_good_end_that_needs_no_build_runs_second():
    history = linear(100, 60, built={"0"})
    history.search()
    assert history.asked[:2] == [Probe("100"), Probe("0")]


def test_a_good_end_with_the_bug_is_no_change():
    answer, evidence = linear(20, 0).search()
    assert answer.status == "no-change"
    assert evidence.state("0") == "reproduced"


def test_a_good_end_that_fails_another_way_proves_nothing():
    answer, evidence = linear(20, 8, stretches=[("0", "8", "failed")]).search()
    assert (answer.status, evidence.state("0")) == ("no-change", "failed")


def test_a_pass_beyond_a_broken_good_end_is_found():
    answer, _ = linear(40, 30, stretches=[("0", "20", "failed")]).search()
    assert answer.candidates == ["30"]


def test_a_bad_end_that_passes_is_run_until_a_rare_failure_would_have_shown():
    answer, evidence = linear(20, 10, rate=0).search()
    assert answer.status == "no-change"
    assert answer.confidence == pytest.approx(1 - 0.9**44)
    assert evidence.count("20", "passed") == 44


def test_a_failure_that_never_shows_again_names_nothing():
    evidence = Evidence()
    evidence.add(Probe("20"), "reproduced")
    answer, _ = linear(20, 10, rate=0).search(evidence=evidence)
    assert (answer.status, answer.too_rare) == ("no-change", True)


def test_a_long_broken_stretch_is_sampled_and_not_built_through():
    history = linear(1000, 500, stretches=[("300", "700", "unbuildable")])
    answer, _ = history.search()
    assert (answer.status, answer.good, answer.bad) == ("range", "299", "700")
    assert len(history.built) < 60


def test_with_no_good_end_it_searches_back():
    history = linear(500, 380)
    answer = find(
        history.graph, None, history.new, Search(history.run, history.diffs, history.costs)
    )
    assert answer.candidates == ["380"]
    assert min(map(int, history.built)) > 200
    assert len(history.asked) < 40


def test_searching_back_ends_at_the_root_of_a_bug_that_was_always_there():
    history = linear(50, 0)
    answer = find(
        history.graph, None, history.new, Search(history.run, history.diffs, history.costs)
    )
    assert (answer.status, answer.good) == ("no-change", "0")


def test_a_bug_that_came_back_is_reported_when_the_probes_show_it():
    history = linear(90, 10, stretches=[("40", "70", "passed")])
    answer, _ = history.search(jobs=3)
    assert answer.candidates == ["70"]
    assert 10 <= int(answer.relapse) < 40


def branched():
    """0 - 1 - 2 ------ 6 - 7, where 6 merges 1 - 3 - 4 - 5."""
    history = History(random.Random(0), new="7")
    for parents in ([], [0], [1], [1], [3], [4], [2, 5], [6]):
        history.commit(*map(str, parents), native=True)
    return history


def test_a_blamed_merge_is_entered():
    history = branched()
    history.culprit = "4"
    answer, _ = history.search()
    assert (answer.good, answer.bad) == ("3", "4")
    assert answer.lines == [["0", "1", "2", "6", "7"], ["1", "3", "4", "5"]]


def test_a_merge_is_named_only_once_its_other_parent_has_passed():
    history = branched()
    history.culprit = "6"
    answer, _ = history.search()
    assert (answer.candidates, answer.cleared) == (["6"], ["5"])


def test_the_branch_of_an_untestable_merge_is_still_searched():
    history = branched()
    history.culprit, history.stretches = "4", [("2", "7", "unbuildable")]
    assert history.search()[0].candidates == ["4"]


def test_ends_on_side_branches_go_through_their_merge_base():
    history = branched()
    history.old, history.new, history.culprit = "2", "5", "3"
    answer, _ = history.search()
    assert (answer.good, answer.bad) == ("1", "3")
    assert answer.lines == [["2", "1", "3", "4", "5"]]


def python_culprit(hints):
    history = History(random.Random(0), culprit="301", hints=hints)
    history.new = history.commit()
    for index in range(1, 1001):
        history.new = history.commit(history.new, python=index % 2 == 1, native=index % 2 == 0)
    return history


def test_honest_hints_find_a_python_culprit_with_one_build_beyond_the_bad_end():
    history = python_culprit("honest")
    assert history.search()[0].candidates == ["301"]
    assert history.built == {"1000", "300", "301"}


@pytest.mark.parametrize("hints", ["noise", "lies"])
def test_bad_hints_cost_a_few_builds_and_decide_nothing(hints):
    history = python_culprit(hints)
    assert history.search()[0].candidates == ["301"]
    assert len({int(ref) // 2 for ref in history.built}) <= 15


def test_commits_that_change_nothing_are_not_run():
    history = History(random.Random(0), culprit="50")
    history.new = history.commit()
    for index in range(1, 101):
        history.new = history.commit(history.new, native=index == 50)
    history.costs = Costs
    assert history.search()[0].candidates == ["50"]
    assert history.built == {"0", "49", "50", "100"}


def test_a_search_handed_its_evidence_carries_on_where_it_stopped():
    whole = generate(7)
    whole.hints = "honest"
    fresh = copy.deepcopy(whole)
    expected, _ = whole.search()
    for stop in range(len(whole.asked) + 1):
        history, evidence = copy.deepcopy(fresh), Evidence()
        for probe, state in zip(whole.asked, history.run(whole.asked[:stop]), strict=False):
            evidence.add(probe, state)
        answer, _ = history.search(evidence=evidence)
        assert answer.candidates == expected.candidates
        assert history.asked == whole.asked


def with_a_stray(history, ref, run_number, state):
    observe, count = history.observe, itertools.count(1)
    history.observe = lambda at: state if at == ref and next(count) == run_number else observe(at)
    return history


def test_one_stray_failure_does_not_outrank_the_passes_of_its_commit():
    answer, evidence = with_a_stray(linear(20, 8), "7", 3, "failed").search()
    assert (answer.status, answer.good, evidence.count("7", "failed")) == ("found", "7", 1)


@pytest.mark.parametrize("run_number", [1, 3])
@pytest.mark.parametrize("ref", ["5", "7"])
def test_where_the_bug_is_a_hang_one_stray_timeout_convicts_no_commit(ref, run_number):
    history = with_a_stray(linear(20, 8), ref, run_number, "reproduced")
    assert history.search(evidence=Evidence(required_reproductions=2))[0].candidates == ["8"]


@settings(max_examples=300)
@given(st.integers(0, 10**6), st.sampled_from(["culprit", "parent", "child", "any"]), st.data())
def test_a_suspect_that_misleads_is_never_named_and_costs_only_its_pair(seed, kind, data):
    history = generate(seed)
    graph, culprit = history.graph, history.culprit
    near = {
        "culprit": [culprit],
        "parent": list(graph[culprit]),
        "child": [ref for ref in graph if culprit in graph[ref]],
    }
    suspect = data.draw(st.sampled_from(near.get(kind) or list(graph)))
    search = Search(history.run, history.diffs, history.costs)

    answer = prove_suspect(graph, suspect, history.fix, search)
    assert {probe.ref for probe in history.asked} <= {suspect, *graph[suspect]}
    is_provable = suspect == culprit and len(graph[culprit]) == 1 and history.can_be_named()
    assert (answer is not None) == is_provable

    answer = answer or find(graph, *history.ends, search)
    assert culprit in answer.candidates
    assert answer.status != "found" or answer.candidates == [culprit]
