"""Runs one case on one TVM, which is the step that run, bisect, matrix and reduce share.

`plan` makes every decision and returns a frozen `Plan`. `run` installs the plan's environment and
runs the script, and decides nothing. `run_trial` does both.
"""

from lab.trial.model import Plan, Setup, Trial
from lab.trial.planning import plan, shared_environment
from lab.trial.prepare import Prepared, prepare
from lab.trial.running import run
from lab.trial.single import prepare_trial, run_trial

__all__ = [
    "Plan",
    "Prepared",
    "Setup",
    "Trial",
    "plan",
    "prepare",
    "prepare_trial",
    "run",
    "run_trial",
    "shared_environment",
]
