"""Each signature is held against a run that shows the failure, and one that only comes near."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lab.intake.facts.failure.find import find_signature
from lab.intake.facts.failure.reported import find_reported
from lab.intake.facts.script import find_script
from lab.intake.text.parse import clean_lines, read_report
from lab.outcome.compare import compare
from lab.outcome.model import Frame, Outcome
from lab.outcome.signature import mismatch


def read(text, code):
    report = read_report(clean_lines(f"{text}\n### Steps\n```python\nimport tvm\n{code}\n```\n"))
    return report, find_script(report)


def signature_in(text, code="tvm.go()"):
    found = find_signature(*read(text, code))
    return found and found.value


def compared(text, code, run):
    report, script = read(text, code)
    return compare(find_reported(report, script), *run, script.text)


def assert_told_apart(text, code, same, other):
    """By the imported signature, or else by comparing each run with the report."""
    signature = signature_in(text, code)
    if signature is None:
        assert compared(text, code, other).signature is None
        signature = compared(text, code, same).signature
    assert signature and mismatch(signature, *same) is None
    assert mismatch(signature, *other)


def actual(output, title="It breaks"):
    return f"# {title}\n### Actual behavior\n```\n{output}\n```"


def raises(error):
    name, _, message = error.partition(": ")
    frames = [Frame(function="go", file="tvm/go.py")]
    return Outcome(kind="exception", type=name, message=message, frames=frames), f"{error}\n"


def prints(output):
    return Outcome(kind="ok"), f"{output}\n"


def dies(name, message=None):
    return Outcome(kind="signal", type=name, message=message), message or ""


def dies_in(*functions):
    frames = [Frame(function=name, native=True) for name in functions]
    return Outcome(kind="signal", type="SIGSEGV", frames=frames), ""


def raises_in(function):
    return Outcome(kind="exception", type="KeyError", frames=[Frame(function=function)]), ""


FUSE = "ScheduleError: ScheduleError: An error occurred in the schedule primitive 'fuse'."
WRAPPED = """It ends like this:
> Traceback (most recent call last):
>   File "a.py", line 1, in <module>
> TVMError: Check failed: found != table.end(): The module holds no
function by the name of tile_rows
TVM version: 0.7.0"""
NO_FUNCTION = "TVMError: Check failed: found != table.end(): The module holds no function"
CHAINED = """Traceback (most recent call last):
KeyError: 'axis'
During handling of the above exception, another exception occurred:
Traceback (most recent call last):
ValueError: no such attribute"""
NOT_EQUAL = "AssertionError: \nNot equal to tolerance rtol=1e-07, atol=0\n\n"
GDB = """Thread 1 received signal SIGSEGV, Segmentation fault.
#0  tvm::Array<int>::size (this=0x0) at /tvm/array.h:3
#1  0x00007f01 in tvm::tir::Tiler::Split(int) const () from /tvm/libtvm.so"""
CUT = """Traceback (most recent call last):
  File "a.py", line 2, in <module>
    tvm.go()
  File "/tvm/python/tvm/relay/frontend/keras.py", line 9, in _convert_crop
    return"""
OLD_LOG = "[10:00:01] logging.h:3: [10:00:01] src/vm.h:38: No slot for int4\nStack trace returned"
CATCHING = "try:\n    tvm.go()\nexcept Exception as error:\n    print({})"

KINDS = {
    "title": (
        "# [Bug] ValueError: unknown layout `NQ`",
        raises("ValueError: unknown layout `NQ`"),
        raises("ValueError: unknown layout `NC`"),
    ),
    "title-with-circumstances": (
        "# [Bug] KeyError: 'axes' when importing a Squeeze",
        raises("KeyError: 'axes'"),
        raises("KeyError: 'pads'"),
    ),
    "title-in-a-span": (
        "# Slice gives `InternalError: Check failed: begin < end` on empty input",
        raises("InternalError: Check failed: begin < end (1 vs. 0) : bad"),
        raises("InternalError: Check failed: step > 0"),
    ),
    "title-with-a-class-in-capitals": (
        "# [Bug][Tuning] TVMError: There is no rule for tir.Loop",
        raises("InternalError: There is no rule for tir.Loop"),
        raises("TVMError: There is no rule for tir.Let"),
    ),
    "rare-signal": (
        "# It dies\n### Actual behavior\nTrace/breakpoint trap",
        dies("SIGTRAP"),
        dies("SIGSEGV"),
    ),
    "crash-in-no-other-words": (
        "# Let\n### Actual behavior\nThe process crashes.",
        dies("SIGSEGV"),
        raises("KeyError: 1"),
    ),
    "title-class-only": ("# IndexError in the parser", raises("IndexError: 3"), dies("SIGSEGV")),
    "sentence": (
        "# It breaks\nIt stops with `TypeError: a tuple is needed`, every time.",
        raises("TypeError: a tuple is needed"),
        raises("TypeError: a list is needed"),
    ),
    "repeated-class": (actual(FUSE[15:]), raises(FUSE), raises(FUSE.replace("fuse", "split"))),
    "later-line": (
        actual(f"{FUSE}\nThe IR with diagnostic is:\nfor i in x:\nError message: not a chain"),
        raises(f"{FUSE}\nThe IR with diagnostic is:\n...\nError message: not a chain"),
        raises(f"{FUSE}\nThe IR with diagnostic is:\n...\nError message: not serial"),
    ),
    "second-line": (
        actual("RuntimeError: The module is not valid.\nA block has no terminator\n$ exit"),
        raises("RuntimeError: The module is not valid.\nA block has no terminator"),
        raises("RuntimeError: The module is not valid.\nA call has the wrong type"),
    ),
    "wrapped": (
        WRAPPED,
        raises(f"{NO_FUNCTION} by the name of tile_rows"),
        raises(f"{NO_FUNCTION} by the name of main"),
    ),
    "respaced": (
        actual("InternalError: Check failed: a == b (1 vs. 2) : Ranks differ"),
        raises("TVMError: Check failed: a == b (3 vs. 4)  :  Ranks differ"),
        raises("TVMError: Check failed: a == b (3 vs. 4) : Types differ"),
    ),
    "chained": (
        actual(CHAINED),
        raises("ValueError: no such attribute"),
        raises("KeyError: 'axis'"),
    ),
    "pytest": (
        actual("E       ValueError: no such attribute\n\ntest_a.py:3: ValueError"),
        raises("ValueError: no such attribute"),
        raises("ValueError: no such axis"),
    ),
    "shapes": (
        actual(NOT_EQUAL + "(shapes (2,), (3,) mismatch)"),
        raises(NOT_EQUAL + "(shapes (2,), (3,) mismatch)"),
        raises(NOT_EQUAL + "Mismatched elements: 1 / 2 (50%)"),
    ),
    "expected-error": (
        "### Expected behavior\n```\nValueError: bad axis\n```\n### Actual\nA segfault.",
        dies("SIGABRT", "free(): invalid pointer"),
        dies("SIGABRT", "LLVM ERROR: cannot select"),
    ),
    "pasted-segfault": (
        actual("Segmentation fault (core dumped)"),
        dies("SIGSEGV"),
        dies("SIGABRT"),
    ),
    "corrupt-heap": (actual("double free or corruption\nAborted"), dies("SIGSEGV"), dies("SIGFPE")),
    "diagnostic": (
        actual("error: Undefined variable: rows\n --> a.py:3:1"),
        raises("DiagnosticError: see above\nerror: Undefined variable: rows"),
        raises("DiagnosticError: see above\nerror: Undefined variable: T"),
    ),
    "crash-site": (
        actual(GDB),
        dies_in("tvm::Pass::Run", "tvm::s_tir::Tiler::Split", "tvm::Inlined::Otherwise"),
        dies_in("tvm::Pass::Run", "tvm::tir::Fuser::Fuse"),
    ),
    "crash-site-with-no-names": (actual(GDB), dies_in("libtvm.so+0x1f"), dies("SIGFPE")),
    "core-dump": ("# Tiling dumps\nI get a core dump.", dies("SIGSEGV"), raises("KeyError: 1")),
    "windows": (actual("OSError: access violation"), dies("SIGSEGV"), dies("SIGFPE")),
    "llvm-exits": (
        actual("LLVM ERROR: Cannot select: f16"),
        (Outcome(kind="exit", exit_code=1), "LLVM ERROR: Cannot select: f16"),
        dies("SIGABRT", "LLVM ERROR: out of registers"),
    ),
    "cut-traceback": (actual(CUT), raises_in("_convert_crop"), raises_in("_convert_pad")),
    "words-only-in-the-title": (
        actual(
            "TVMError: Traceback (most recent call last):\n  3: tvm::Go", "Check failed: a.empty()"
        ),
        raises("TVMError: Check failed: a.empty() : why"),
        raises("TVMError: Check failed: b.empty() : why"),
    ),
    "old-log": (actual(OLD_LOG), raises("TVMError: No slot for int4"), raises("TVMError: No")),
    "single-quotes": (
        "# Tiling\nI met the error 'no room for the tile' twice.",
        raises("RuntimeError: There is no room for the tile"),
        raises("RuntimeError: There is no room for the loop"),
    ),
    "known-words": (
        "# [Bug] 'tvm.relax.op' has no attribute 'tile_rows' in a printed script",
        raises("AttributeError: module 'tvm.relax.op' has no attribute 'tile_rows'"),
        raises("AttributeError: module 'tvm.relax.op' has no attribute 'tile'"),
    ),
    "curly-quotes": (
        actual("RuntimeError: Compilation error:\na.c:4:1: error: \u2018n\u2019 was not declared"),
        raises("RuntimeError: Compilation error:\na.c:9:1: error: \u2018n\u2019 was not declared"),
        raises("RuntimeError: Compilation error:\na.c:9:1: error: \u2018m\u2019 was not declared"),
    ),
    "end-of-a-comparison": (
        actual("...\n(mismatch 50.0%)\n x: array([1, 2])"),
        raises(NOT_EQUAL + "Mismatched elements: 1 / 2 (50%)"),
        raises(NOT_EQUAL + "(shapes (2,), (3,) mismatch)"),
    ),
    "home-folder": (
        actual("OSError: ~/tvm/libtvm.so: no such symbol"),
        raises("OSError: /opt/tvm/libtvm.so: no such symbol"),
        raises("OSError: /opt/tvm/libtvm.so: wrong class"),
    ),
    "prompt-after-a-long-message": (
        actual(f"ValueError: {'no entry ' * 6}for tile_rows\n>>>"),
        raises(f"ValueError: {'no entry ' * 6}for tile_rows"),
        raises(f"ValueError: {'no entry ' * 6}for main"),
    ),
    "accepted": (
        "# Bad axis\n### Expected\nIt should raise an error.\n### Actual\nIt passes.",
        prints(""),
        raises("ValueError: bad axis"),
    ),
    "announced": (
        "# Rows\nIt fails with\n```\nno slot is left for rows\n```",
        raises("TVMError: no slot is left for rows"),
        raises("TVMError: no slot is left for columns"),
    ),
    "announced-with-no-fence": (
        "# Rows\nThe error is:\n\n> no slot is left for rows",
        raises("TVMError: no slot is left for rows"),
        raises("TVMError: no slot is left for columns"),
    ),
    "title-and-actual-agree": (
        "# [Bug] No slot is left here\n### Actual behavior\nNo slot is left here (3)",
        raises("TVMError: No slot is left here (3)"),
        raises("TVMError: No slot"),
    ),
    "pytest-summary": (
        actual("FAILED test_a.py::test_b - ValueError: no such axis"),
        raises("ValueError: no such axis"),
        raises("ValueError: no such name"),
    ),
    "message-under-its-class": (
        actual("InternalError:\nRanks differ here."),
        raises("InternalError: Ranks differ here. One is 2"),
        raises("InternalError: Types differ here."),
    ),
    "hang": (
        "# Simplify never returns\nThere is no segfault.",
        (Outcome(kind="timeout"), ""),
        dies("SIGSEGV"),
    ),
    "hang-beside-another-attempt": (
        "# Unroll hangs\nWith the pass off, it fails:\n```\nValueError: a loop is left\n```",
        (Outcome(kind="timeout"), ""),
        raises("ValueError: a loop is left"),
    ),
    "memory": (
        "# Unrolling is stuck\n### Actual behavior\nIts memory usage keeps growing.",
        (Outcome(kind="oom"), ""),
        prints(""),
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_failure_is_told_from_its_neighbour(kind):
    text, same, other = KINDS[kind]
    assert_told_apart(text, "tvm.go()", same, other)


@pytest.mark.parametrize(
    ("text", "code", "wrong", "right"),
    [
        (
            actual("numpy: [1 2]\ntvm: [1 0]   <-- wrong\ntook 3 ms"),
            'print("numpy:", a)\nprint(f"tvm: {b}")\nprint("took %d ms" % t)',
            "numpy: [1 2]\ntvm: [1 0]\ntook 9 ms",
            "numpy: [1 2]\ntvm: [1 2]\ntook 3 ms",
        ),
        (
            "### Expected\n```\n[0.5]\n7\n```\n### Actual\n```\n[0.5]\n0.33333334\n```",
            "print(a)\nprint(b)",
            "[0.5]\n0.33333331",
            "[0.5]\n7",
        ),
        (
            actual("error: 0.7312\nequal: False"),
            'a = np.random.rand(3)\nprint("error:", e)\nprint("equal:", same)',
            "error: 0.25\nequal: False",
            "error: 0.0\nequal: True",
        ),
        (
            actual("TVM failed: TypeError: a tuple is needed"),
            CATCHING.format('f"TVM failed: {type(error).__name__}: {error}"'),
            "TVM failed: TypeError: a tuple is needed",
            "TVM failed: TypeError: a list is needed",
        ),
        (
            "# TypeError: a tuple is needed",
            CATCHING.format("error"),
            "a tuple is needed",
            "",
        ),
        (
            actual("TVM: [0.  2.e-12]")
            + "\nTVM: it is wrong\n### Environment\n```\nTVM: main\n```",
            'print("TVM:", a)',
            "TVM: [0. 2.e-12]",
            "TVM: [0. 0.]",
        ),
        ("# Sums are off", 'if a != b:\n    print("MISMATCH at", a)', "MISMATCH at 3", "done"),
        ("# Folding\nI get this as a result: `(n - n)`.", "print(tvm.go())", "(n - n)", "0"),
        (
            "# Parsing\n### Expected\nWhich gives:\n```\nnode: <Lazy at 0x7f00aa11>\n```",
            "print('node:', tvm.go())",
            "node: <Lazy at 0x55bb0022>",
            "node: a and b",
        ),
        (
            "# It does not compile",
            'tvm.go()\n"""\nIn particular `int8` does not match `bool`\n"""',
            "In particular `int8` does not match `bool`",
            "In particular `int8` does not match `float32`",
        ),
        ("# Sums", "print(tvm.go())\n# prints:  [3.]\n# should print: [9.]", "[3.]", "[9.]"),
        (
            "# Parsing\nThe following error appears.\n\n`no table holds the name w`",
            "tvm.go()",
            "error: no table holds the name `w`",
            "error: no table holds the type `w`",
        ),
        (
            actual("Check failed: ok : Assert fail:\n  the rank is wrong"),
            "tvm.go()",
            "Check failed: ok : Assert fail: the rank is wrong",
            "Check failed: ok : Assert fail: the type is wrong",
        ),
        (
            "# Tiling\nI get this:\n\nfor (i, 0, 9) {\n  B[i] = 0\n}\nIs that what you meant?",
            "print(tvm.go())",
            "for (i, 0, 9) {\n  B[i] = 0\n}",
            "for (i, 0, 8) {\n  B[i] = 0\n}",
        ),
        ("# Folding", "print(tvm.go())\nprint(x)\nOutput:\n(n - n)\n4", "(n - n)\n4", "0\n4"),
        (
            "# Sums",
            "print(a)  # [1, 2]\nprint(b)  # [1, 0], should be [1, 2]",
            "[1. 2.]\n[1. 0.]",
            "[1. 2.]\n[1. 2.]",
        ),
        (
            "# Sums",
            "print(a)\n# Correct result:\n# [4, 2]\n# Wrong result:\n# [4, 4]",
            "[4. 4.]",
            "[4. 2.]",
        ),
        (
            "# Printing\nThe text contains `T.let(None)` in the body.",
            "print(a)\nprint(b)",
            "x = 1\n  y = T.let(None)",
            "x = 1\n  y = T.let(0)",
        ),
        (
            "# Tiling\n```\nB[0] = 1 }\n```\nIt should look like this:\n```\nB[0] = 2 }\n```",
            "print(tvm.go())",
            "B[0] = 1 }",
            "B[0] = 2 }",
        ),
        ("# Softmax gives NaN", "print(np.random.rand(), tvm.go())", "0.3 [nan 1.]", "0.3 [0. 1.]"),
    ],
    ids=[
        "labelled",
        "beside-expected",
        "random",
        "caught",
        "caught-in-title",
        "label-elsewhere",
        "alarm",
        "span",
        "wrong-heading",
        "string",
        "comment",
        "own-line",
        "next-line",
        "no-fence",
        "inside-the-scripts-fence",
        "beside-one-of-two-prints",
        "typed-in-comments",
        "part-of-the-output",
        "no-label",
        "not-finite",
    ],
)
def test_a_failure_that_is_only_printed(text, code, wrong, right):
    assert_told_apart(text, code, prints(wrong), prints(right))


def test_a_value_that_a_sentence_tells_is_the_output_of_a_script_that_prints_only_that():
    text = "# Wrong rounding\n### Expected\nIt returns 6.\n### Actual\nThe result here is 7."
    for other in ("6", "17"):
        assert_told_apart(text, "print(tvm.go())", prints("7"), prints(other))
    assert compared(text, "print(tvm.go())\nprint(7 * x)", prints("7\n7")).signature is None


def test_a_wrong_result_with_no_output_is_held_to_the_scripts_only_check():
    check = "np.testing.assert_allclose(tvm.go(), 1)"
    run = Outcome(kind="exception", type="AssertionError", statement=check), ""
    assert compared("# Wrong sums", f"{check}  # fails", run).signature.statement == check
    assert compared("# Wrong sums", check, prints("")).comparison.found == "none"


def test_a_script_that_is_cut_short_keeps_the_output_that_was_pasted():
    code = "import numpy\nx = numpy.ones(2)\ny = x + 1\ntvm.go(x,"
    signature = signature_in(actual("ours: [0. 1.]\ntheirs: [2. 1.]", "Wrong sums"), code)
    assert mismatch(signature, *prints("ours: [0. 1.]\ntheirs: [2. 1.]")) is None
    assert mismatch(signature, *prints("ours: [2. 1.]\ntheirs: [2. 1.]"))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("# Docs are unclear\nIt does not hang, and there is no segfault.", "tvm.go()"),
        ("# Odd\nIt should build without error. On 0.9 it passes.", "tvm.go()"),
        (actual("[0.1234 0.5678]", "Wrong sums"), "print(tvm.go(np.random.rand(2)))"),
        ("ann opened on Jun 3, 2023\nOdd.\nbob commented on Jun 4, 2023\nKeyError: 'x'", ""),
    ],
    ids=["denied", "error-not-wanted", "random-numbers", "another-person"],
)
def test_no_signature_is_better_than_a_false_one(text, code):
    assert signature_in(text, code) is None


@pytest.mark.parametrize("form", ["```\n{}\n```", "```\n$ python\n{}\n```", "See:\n{}\n\nWhy?"])
def test_a_console_prints_the_values_that_it_showed(form):
    report = read_report(
        clean_lines(form.format(">>> import tvm\n>>> tvm.go()\n>>> tvm.x  # 1\n-7"))
    )
    assert find_script(report).text == "import tvm\ntvm.go()\nprint(repr(tvm.x))\n"


def test_printed_expressions_do_not_carry_the_script_on():
    text = "```\nimport tvm\nn = tvm.var()\nprint(n)\n```\nIt gives\n```\nmin(n, 1)\n(n/2)\n```"
    report = read_report(clean_lines(text))
    script = find_script(report)
    assert script.text.endswith("print(n)\n")
    assert mismatch(find_signature(report, script).value, *prints("min(n, 1)\n(n/2)")) is None


@pytest.mark.parametrize(
    "code", ["import nnvm.compiler", "a = topi.sum(b)", "torch.compile(f, backend='tvm')(x)"]
)
def test_a_script_need_not_import_tvm_by_name(code):
    assert find_script(read_report(clean_lines(f"```\n{code}\n```"))).text == f"{code}\n"


def test_a_bare_assertion_keeps_its_statement():
    traceback = 'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n'
    text = actual(f"{traceback}    assert b\nAssertionError")
    assert signature_in(text, "assert a\nassert b").statement == "assert b"


PIECES = [
    *("```", "\n", "\n", "### Actual\n", "# ", "`", '"', "...", " ", "(", "[1.50000 2]", "\\"),
    *("ValueError: ", "Check failed: ", "error: ", "got: ", "1e999", "segfault", "the message "),
    *("Traceback (most recent call last):\n", 'File "tvm/a.py", line 0, in f\n', "x" * 70),
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_a_valid_signature_or_none(text):
    signature = signature_in(text, 'print("got:", x)\nprint(x)')
    if signature:
        assert type(signature).model_validate(signature.model_dump()) == signature


@pytest.mark.parametrize("start", ["TVMError: ", "tvm._ffi.base.TVMError: \n> TVMError: "])
def test_a_message_that_mail_wrapped_keeps_its_end(start):
    text = (
        "It ends so:\n"
        f"> {start}Check failed: found != known_layouts.end(): We could find no\n"
        "layout called packed_rows_of_eight\n"
        "TVM version: 0.7.dev1\n"
    )
    message = signature_in(text, "import tvm").message
    assert "packed_rows_of_eight" in message
    assert "version" not in message


TOTALS = """
print("NumPy total:")
print(exact)
# 3000.0
print("TVM total:")
print(total)
# 2048.0
print("Gap:", exact - total)  # 952.0"""
TWO = 'print("ORT:", a)\nprint("Sign TVM:", b)\nprint("ORT:", c)\nprint("Min TVM:", d)'
BOTH = "ORT: [nan, 1]\nSign TVM: [{}, 1]\nORT: [nan, 2]\nMin TVM: [{}, 2]"


@pytest.mark.parametrize(
    ("text", "code", "wrong", "right"),
    [
        (
            "# Sums stop growing",
            TOTALS,
            "NumPy total:\n3000.0\nTVM total:\n2048.0\nGap: 952.0",
            "NumPy total:\n3000.0\nTVM total:\n3000.0\nGap: 0.0",
        ),
        (
            "# Argmax\n### Expected\nIt should be `1`.\n### Actual\nA bad answer (namely `2`).",
            'print(f"place: {tvm.go([1, 5, 2])}")',
            "place: 2",
            "place: 1",
        ),
        (
            '# Sign\n### Actual\nIt is off. A guide warns: "A kernel segfaults on such inputs."',
            "print(tvm.go())\n# [0.0, -1.0]",
            "[0.0, -1.0]",
            "[nan, -1.0]",
        ),
        (
            "# Sign",
            "print(tvm.go())\n# Correct:\n# [1, nan]\n# Wrong:\n# [1, 0]\n# Slot 1 turns into 0",
            "[1. 0.]",
            "[ 1. nan]",
        ),
        (
            "# Rows\nTVM returns [[1, 2], [4, 3]] instead of [[1, 2], [3, 4]].",
            "print(tvm.go())",
            "[[1 2]\n [4 3]]",
            "[[1 2]\n [3 4]]",
        ),
        (actual(BOTH.format(0, 7)), TWO, BOTH.format(0, 7), BOTH.format("nan", "nan")),
        (
            actual("ORT: 0.123456\nSign TVM: 0.123499"),
            TWO,
            "ORT: 0.123456\nSign TVM: 0.123499",
            "ORT: 0.123456\nSign TVM: 0.123456",
        ),
    ],
    ids=["comments", "aside", "quoted-crash", "remark", "sentence", "beside-references", "barely"],
)
def test_the_references_lines_alone_are_never_the_failure(text, code, wrong, right):
    assert_told_apart(text, code, prints(wrong), prints(right))
    assert compared(text, code, prints(right)).comparison.found in ("none", "unknown")


@pytest.mark.parametrize(
    ("text", "printed", "found"),
    [
        (actual(BOTH.format(0, 7)), BOTH.format(0, "nan"), "some"),
        (actual(BOTH.format(0, 7)), BOTH.format(5, 6), "other"),
        (actual(BOTH.format(0, 7)), BOTH.format("nan", "nan"), "none"),
        (actual(BOTH.format(0, 7)), "ORT: [nan, 1]", "unknown"),
        (actual("Min TVM: [6e+21, 3e-41]"), "Min TVM: [2e+12, 0]", "unknown"),
        ("# The picture shows that it is off", BOTH.format(0, 7), "unknown"),
    ],
)
def test_only_right_values_rule_out_a_wrong_result(text, printed, found):
    match = compared(text, TWO, prints(printed))
    assert (match.comparison.found, match.signature) == (found, None)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-3, 3), min_size=2, max_size=4),
    st.sampled_from(["ORT", "expected", "NumPy", "ref", "theirs"]),
    st.sampled_from(["TVM", "got", "ours"]),
    st.sampled_from(["### Actual\n```\n{}\n```", "I see this:\n\n{}", "```\n{}\n```"]),
)
def test_a_fixed_release_never_reproduces_a_wrong_result(right, reference, own, form):
    wrong = [*right[:-1], right[-1] + 1]
    before, after = (f"{reference}: {right}\n{own}: {values}" for values in (wrong, right))
    code = f'print("{reference}:", a)\nprint("{own}:", b)'
    assert_told_apart(f"# Sums\n{form.format(before)}", code, prints(before), prints(after))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(*[st.lists(st.sampled_from(PIECES), max_size=14).map("".join)] * 2)
def test_whatever_matches_gives_a_signature_that_matches_its_own_run(text, printed):
    signature = compared(text, 'print("got:", x)\nprint(x)', prints(printed)).signature
    assert signature is None or mismatch(signature, *prints(printed)) is None
