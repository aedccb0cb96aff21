"""What release 0.1.0 offered is still there."""

import json
from pathlib import Path

import pytest

from tests.support.interface import interface

RELEASED = json.loads(Path(__file__).with_name("interface-0.1.json").read_text())


@pytest.fixture(scope="module")
def now():
    return interface()


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_a_command_keeps_its_flags(now, command):
    assert set(RELEASED["flags"][command]) <= set(now["flags"][command])


@pytest.mark.parametrize("name", RELEASED["python"])
def test_a_name_keeps_its_parameters_in_order_and_new_ones_are_optional(now, name):
    old, new = RELEASED["python"][name], now["python"][name]
    assert set(old["fields"]) <= set(new["fields"])
    before, after = old.get("parameters", []), new.get("parameters", [])
    assert len(after) >= len(before)
    for one, other in zip(before, after, strict=False):
        assert other in (one, f"{one}=")
    assert all(parameter.endswith("=") for parameter in after[len(before) :])
