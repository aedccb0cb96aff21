"""A script that wants a part of TVM which this TVM lacks is told which TVM has it."""

import datetime

import pytest

from lab.outcome.model import Outcome
from lab.project.modules import explain_missing
from tests.support.cli import USUAL


@pytest.mark.parametrize(
    ("line", "name", "tvm"),
    [
        ("from tvm import relay", "relay", "0.19.0"),
        ("import tvm.auto_scheduler", "auto_scheduler", "0.19.0"),
        ("import tvm\ntvm.tir.Var", "tir", "2026-03-18"),
        ("from tvm.script import tir as T", "tir", "2026-03-18"),
    ],
)
def test_a_module_that_a_release_no_longer_has(lab, line, name, tvm):
    result = lab("run", lab.script(line), *USUAL, "--runtime", "local", "--json").json
    assert result["verdict"] == "failed"
    assert f"tvm.{name}, which this TVM no longer has" in result["reason"]
    assert result["reason"].endswith(f"--tvm {tvm}.")


def test_a_module_that_came_later_and_one_that_was_only_not_imported():
    failure = Outcome(kind="exception", message="module 'tvm' has no attribute 'relax'")
    assert "does not have yet" in explain_missing(failure, datetime.date(2022, 1, 1))
    assert explain_missing(failure, datetime.date(2026, 8, 11)) is None
