"""Errors that a script catches. Lab sees them without changing the script."""

import os
import signal
import subprocess
import uuid

import pytest

from lab.case.model import Pins
from tests.support.cli import USUAL, finish, wait_for

# It imports in a fraction of the time that `tvm` takes.
FROM_TVM = "tvm_ffi.get_global_func('absent')"
CAUGHT = """\
import logging, traceback, tvm_ffi
def attempt():
    try:
        {}
    except {}:
        {}
said = attempt()
print(said or "done")
"""


@pytest.mark.parametrize("python", ["3.11", "3.12"])
@pytest.mark.parametrize(
    "handler", ["traceback.print_exc()", "logging.exception('no')", "return str(error)[:60]"]
)
def test_an_error_of_tvms_that_is_caught_broadly_and_printed_is_a_failure(judged, handler, python):
    source = CAUGHT.format(FROM_TVM, "Exception as error", handler)
    outcome = judged(source, pins=Pins(python=python)).outcome
    assert (outcome.origin, outcome.type, len(outcome.parts)) == ("caught", "ValueError", 2)
    assert (outcome.statement, outcome.callers) == (FROM_TVM, ("said = attempt()",))


def test_so_is_one_in_a_thread_and_a_part_of_tvm_that_is_missing(judged):
    threaded = CAUGHT.format(FROM_TVM, "Exception as error", "print(error)").replace(
        "said = attempt()", "import threading; said = threading.Thread(target=attempt).start()"
    )
    assert judged(threaded).outcome.origin == "caught"
    missing = CAUGHT.format("tvm_ffi.absent()", "Exception as error", "print(error)")
    assert judged(missing).outcome.type == "AttributeError"


@pytest.mark.parametrize(
    ("raising", "clause"),
    [
        (FROM_TVM, "ValueError as error"),
        (FROM_TVM, "(KeyError, ValueError) as error"),
        ("int('many')", "Exception as error"),
    ],
)
def test_any_other_printed_error_is_a_note_unless_it_is_the_reported_one(judged, raising, clause):
    source = CAUGHT.format(raising, clause, "print(error)")
    result = judged(source)
    assert (result.verdict, result.outcome.kind) == ("passed", "ok")
    assert "continued after ValueError" in result.reason
    assert judged(source, {"type": "ValueError"}).verdict == "reproduced"


def test_an_error_that_is_never_printed_is_the_scripts_own_affair(judged):
    silent = judged(CAUGHT.format(FROM_TVM, "Exception", "pass"), {"type": "ValueError"})
    assert (silent.verdict, silent.reason) == ("passed", None)


def test_the_script_runs_as_it_is_written(judged):
    source = """\
import os, pickle, sys
def count(getattr, __import__):
    try:
        {}[0]
    except KeyError:
        pass
    id = 1
    return sorted(locals())
assert count(1, 2) == ["__import__", "getattr", "id"]
plain = compile(open(__file__).read(), __file__, "exec")
assert sys._getframe().f_code == plain and sys.gettrace() is None
assert pickle.loads(pickle.dumps(os.system)) is os.system
def deeper():
    try:
        deeper()
    except RecursionError:
        pass
deeper()
"""
    result = judged(source)
    assert (result.verdict, result.output()) == ("passed", "")


def test_a_traceback_that_the_script_only_quotes_is_no_failure(judged):
    quoted = 'Traceback (most recent call last):\n  File "old.py", line 9, in f\n    f()\n'
    source = f"print('''It used to say:\n{quoted}KeyError: gone\n''')"
    assert judged(source, {"type": "KeyError", "message": "gone"}).verdict == "passed"


def test_the_reported_error_is_kept_after_very_many_others_of_its_kind(judged):
    source = """\
for size in range(5000):
    try:
        raise ValueError("size %d is wrong" % size)
    except ValueError as error:
        if size == 4321:
            print(error)
"""
    assert judged(source, {"type": "ValueError", "message": "4321"}).verdict == "reproduced"


@pytest.mark.parametrize(
    ("middle", "signature"),
    [
        (CAUGHT.format("int('many')", "Exception as e", "print('!', e)"), {"message": "^invalid"}),
        ("print('a=1'); flood(); print('b=2')", {"output": r"\A(?=[\s\S]*?a=1)(?=[\s\S]*?b=2)"}),
        ("import os; os.system('python -c \"import json; json.loads(1)\"')", {"type": "TypeError"}),
    ],
)
def test_the_reported_failure_is_kept_from_the_middle_of_a_long_output(judged, middle, signature):
    source = f"def flood(): print(('x' * 99 + '\\n') * 20000)\nflood()\n{middle}\nflood()"
    result = judged(source, signature)
    assert result.verdict == "reproduced"
    assert "lab left out" in result.output()


def test_the_reported_words_are_kept_from_the_middle_of_a_long_message(judged):
    source = "noise = 'line\\n' * 9000\nraise ValueError(noise + 'the cause\\n' + noise)"
    assert judged(source, {"message": "^the cause$"}).verdict == "reproduced"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_kill_from_outside_is_an_error(lab, runtime, number):
    mark = uuid.uuid4().hex[:12]
    source = (
        f"import time\nwith open('/proc/self/comm', 'w') as f: f.write('{mark}')\ntime.sleep(60)"
    )
    process = lab.start("run", lab.script(source), *USUAL, "--runtime", runtime)
    found = wait_for(
        lambda: subprocess.run(["pgrep", "-x", mark], capture_output=True).stdout, mark
    )
    os.kill(int(found), number)
    done = finish(process)
    assert (done.code, f"from outside, by {number.name}" in done.stderr) == (4, True)


@pytest.mark.parametrize("end", ["os.kill(os.getpid(), 9)", "signal.raise_signal(15)"])
def test_a_script_that_kills_itself_has_failed(judged, end):
    assert judged(f"import os, signal\n{end}").outcome.kind == "signal"
