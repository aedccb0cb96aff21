"""Failures that the main thread never sees, and those that only the sandbox has."""

import pytest

from lab.case.model import Pins

WORKER = """\
import ctypes, multiprocessing, time

def work():
    {}

if __name__ == "__main__":
    worker = multiprocessing.get_context("{}").Process(target=work)
    worker.start()
    {}
"""


def test_an_exception_in_a_thread(judged):
    source = "import threading\ndef work(): raise KeyError('lost')\n"
    source += "threading.Thread(target=work).start()"
    result = judged(source)
    assert (result.verdict, result.outcome.origin) == ("failed", "thread")
    assert [part.kind for part in result.outcome.parts] == ["exception", "ok"]
    assert judged(source, {"type": "KeyError", "message": "lost"}).verdict == "reproduced"


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_worker_that_crashes(judged, method):
    result = judged(WORKER.format("ctypes.string_at(0)", method, "worker.join()"))
    assert (result.verdict, result.observed.type) == ("failed", "SIGSEGV")
    assert (result.outcome.origin, result.outcome.statement) == ("worker", "worker.join()")


def test_a_child_that_nobody_waits_for(judged):
    source = (
        "import os\nif not os.fork(): os.abort()\nos.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)"
    )
    assert judged(source, {"type": "SIGABRT"}).verdict == "reproduced"


def test_an_exception_in_a_worker(judged):
    outcome = judged(WORKER.format("raise KeyError('lost')", "spawn", "worker.join()")).outcome
    assert outcome.headline == "KeyError: 'lost' (in a child process)"


def test_a_worker_that_takes_all_memory(judged, runtime):
    source = WORKER.format("bytearray(400 << 20)", "fork", "worker.join()")
    result = judged(source, {"kind": "oom"}, runtime=runtime, limits={"memory": 300 << 20})
    assert result.verdict == "reproduced"


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_a_worker_that_the_script_stops_is_no_failure(judged, stop):
    result = judged(WORKER.format("time.sleep(60)", "fork", f"worker.{stop}(); worker.join()"))
    assert (result.verdict, result.reason) == ("passed", None)


def test_tvms_own_pool_may_lose_a_worker(judged):
    source = """\
import os
from tvm.support.popen_pool import PopenPoolExecutor
print(list(PopenPoolExecutor(1).map_with_error_catching(lambda _: os.abort(), [1])))
"""
    result = judged(source, {"type": "SIGABRT"}, pins=Pins(packages=("cloudpickle", "psutil")))
    assert result.verdict == "passed"
    assert "SIGABRT (in a child process)" in result.reason


def test_a_pattern_does_not_match_the_source_that_a_traceback_quotes(judged):
    assert judged("assert absent, 'differ'", {"output": "differ"}).verdict == "failed"
    assert judged("assert False, 'differ'", {"output": "differ"}).verdict == "reproduced"


def test_two_comparisons_differ_though_they_start_alike(judged):
    source = """\
import sys, tvm.testing

def check(got):
    tvm.testing.assert_allclose(
        got,  # what TVM gave
        0,
    )

check({})
check(2)
"""
    first, second = judged(source.format(1)), judged(source.format(0))
    assert first.outcome.statement == "tvm.testing.assert_allclose(\ngot,\n0,\n)"
    assert (first.observed.callers, second.observed.callers) == (("check(1)",), ("check(2)",))
    assert first.observed.frames == ()


def test_repeats_are_counted_by_the_way_they_end(judged):
    source = "import time\nraise RuntimeError('took %.6fms' % (time.time() % 1))"
    (way,) = judged(source, repeat=3).tallies
    assert (way.runs, way.verdict) == (3, "failed")


@pytest.mark.parametrize(
    "source",
    [
        "urllib.request.urlretrieve(URL, 'llvm.log')",
        "with contextlib.suppress(OSError): urllib.request.urlretrieve(URL, 'a')\nopen('a')",
    ],
)
def test_a_failure_for_want_of_a_network_names_the_address(judged, runtime, source):
    from lab.runtime import bubblewrap

    if runtime == "local" and not bubblewrap.available():
        pytest.skip("without bubblewrap a local run has a network")
    url = "https://tophub.invalid/llvm_v0.03.log"
    source = f"import contextlib, urllib.request\nURL = {url!r}\n{source}"
    result = judged(source, {"type": "FileNotFoundError"}, runtime=runtime)
    assert (result.verdict, result.outcome.network, result.observed) == ("failed", url, None)
    assert f"{url}, and a run has no network" in result.reason
