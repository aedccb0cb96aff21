from lab.case.model import Signature
from lab.outcome.describe import describe
from lab.outcome.excerpt import excerpt, matched_lines
from lab.outcome.model import Outcome
from lab.outcome.signature import signature_of
from lab.outcome.verdict import judge

BOTH = Signature(output=r"\A(?=[\s\S]*?^sum: 7$)(?=[\s\S]*?^mean: 3\.5$)")
NOISE = "".join(f"step {n}\n" for n in range(100))
OUTPUT = f"{NOISE}sum: 7\n{NOISE}mean: 3.5\n{NOISE}"


def test_the_lines_that_matched_are_shown_with_their_context():
    assert matched_lines(BOTH, OUTPUT) == ["sum: 7", "mean: 3.5"]
    assert excerpt(BOTH, OUTPUT, 10).split("\n") == [
        *("...", "step 97", "step 98", "step 99", "sum: 7", "step 0", "step 1", "step 2"),
        *("...", "step 97", "step 98", "step 99", "mean: 3.5", "step 0", "step 1", "step 2", "..."),
    ]


def test_with_no_match_the_end_is_shown():
    assert excerpt(Signature(type="KeyError"), OUTPUT, 2) == "...\nstep 98\nstep 99"


def test_a_run_that_prints_some_of_the_lines_says_so():
    judgement = judge(Outcome(kind="ok"), "mean: 3.5\n", BOTH)
    assert judgement.verdict == "passed"
    assert "1 of the 2 reported lines" in judgement.reason


def test_a_signature_is_described_by_a_sample_and_not_by_its_pattern():
    message = "Not equal to tolerance rtol=1e-07, atol=0 (in /a/b.py)"
    signature = signature_of(Outcome(kind="exception", type="AssertionError", message=message))
    assert describe(signature) == (
        'AssertionError with the message "Not equal to tolerance rtol=<number>, atol=<number> '
        '(in <path>)" about values'
    )
    assert describe(BOTH) == 'the output "sum: 7" and "mean: 3.5"'
    assert describe(Signature(output="(a|b)c")) == "the output /(a|b)c/"
