from dataclasses import replace

import pytest

from lab.case.lookup import load_target
from lab.case.model import Pins, Signature
from lab.trial import Trial, run_trial


@pytest.fixture
def judged(settings, tmp_path):
    """Runs a script in the real harness, without the start-up of the command line."""

    def judged(source, signature=None, name="script.py", runtime="local", limits=None, **fields):
        (tmp_path / name.partition("::")[0]).write_text(source)
        trial = Trial(
            load_target(tmp_path / name),
            "0.26.0",
            signature=Signature(**signature) if isinstance(signature, dict) else signature,
            **{"pins": Pins(packages=("pytest",)), **fields},
        )
        return run_trial(trial, replace(settings, runtime=runtime, **limits or {}))

    return judged
