"""One trial on this machine, from its planning on."""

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
from lab.trial.running import run, stopped


def run_trial(trial: Trial, settings: Settings | None = None) -> Result:
    """Plan a trial and run it. A fault of the machine is raised. Everything else is a verdict."""
    here = replace(settings or load_settings(), scheduler=None)
    planned = plan_or_skip(trial, here)
    return run(planned, here) if isinstance(planned, Plan) else planned


def plan_or_skip(
    trial: Trial, settings: Settings, shared: EnvironmentSpec | None = None
) -> Plan | Result:
    """The trial's plan, or its result if it is skipped before it has one."""
    keep.require_new(trial.keep)
    resolved = resolve_trial(trial, settings)
    try:
        return plan_resolved(resolved, shared)
    except Skipped as skip:
        return stopped(resolved.setup, skip)


def prepare_trial(trial: Trial, settings: Settings, to_run: bool = True) -> Prepared:
    """Plan a trial and install its environment. Without `to_run`, it needs no GPU or file."""
    here = replace(settings, scheduler=None)
    return prepare(plan_resolved(resolve_trial(trial, here), to_run=to_run), here, to_run)
