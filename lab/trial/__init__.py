"""One case on one TVM: the step that run, bisect, matrix and reduce share."""

from lab.trial.planning import plan, plan_range
from lab.trial.prepare import Prepared, prepare
from lab.trial.run import run_prepared, run_trial
from lab.trial.setup import Setup, set_up
from lab.trial.spec import Trial

__all__ = [
    "Prepared",
    "Setup",
    "Trial",
    "plan",
    "plan_range",
    "prepare",
    "run_prepared",
    "run_trial",
    "set_up",
]
