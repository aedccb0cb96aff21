"""Plans and runs a single trial on this machine."""

from dataclasses import replace

from lab.environment.spec import EnvironmentSpec
from lab.errors import Skipped
from lab.result import Result
from lab.settings import Settings, load_settings
from lab.trial import keep
from lab.trial.model import Plan, Trial
from lab.trial.planning import plan_resolved
from lab.trial.prepare import Prepared, prepare
from lab.trial.resolving import resolve_trial
from lab.trial.running import result_without_run, run


def run_trial(trial: Trial, settings: Settings | None = None) -> Result:
    """Plan a trial, run it on this machine, and return the result.

    Bad input or a fault of the machine raises an error. Anything else becomes a verdict.
    """
    local_settings = replace(settings or load_settings(), scheduler=None)
    planned = plan_or_skip(trial, local_settings)
    return run(planned, local_settings) if isinstance(planned, Plan) else planned


def plan_or_skip(
    trial: Trial, settings: Settings, shared: EnvironmentSpec | None = None
) -> Plan | Result:
    """Return the trial's plan, or a `skipped` result if planning finds that it cannot run."""
    keep.require_new(trial.keep)
    resolved = resolve_trial(trial, settings)
    try:
        return plan_resolved(resolved, shared)
    except Skipped as skip:
        return result_without_run(resolved.setup, skip)


def prepare_trial(trial: Trial, settings: Settings, to_run: bool = True) -> Prepared:
    """Plan a trial and install its environment.

    If `to_run` is false, the GPU and the extra files that a run would need are not required.
    """
    local_settings = replace(settings, scheduler=None)
    return prepare(
        plan_resolved(resolve_trial(trial, local_settings), to_run=to_run), local_settings, to_run
    )
