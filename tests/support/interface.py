"""Lab's public interface as plain data: `python tests/support/interface.py` prints it."""

import dataclasses
import importlib
import inspect
import json

import pydantic
import typer

from lab.cli.app import make_app

NAMES = """
    lab.settings.load_settings lab.case.load.load_case lab.case.lookup.find_case lab.trial.Trial
    lab.trial.run_trial lab.bisect.request.Request lab.bisect.driver.bisect
    lab.intake.importer.import_report lab.reduce.driver.reduce_case lab.export.folder.export_case

    lab.settings.Settings lab.case.model.Case lab.case.model.CaseFile lab.case.model.Pins
    lab.case.model.Signature lab.case.model.Deviation lab.environment.source.options.SourceOptions
    lab.result.Result lab.result.VerdictChange lab.result.EnvironmentFacts lab.outcome.model.Outcome
    lab.report.bisect.model.BisectReport lab.report.bisect.model.Point lab.report.bisect.model.Step
    lab.intake.remote.Sites lab.intake.importer.Imported lab.reduce.driver.Reduction
    lab.export.folder.Exported lab.errors.LabError
""".split()  # noqa: SIM905


def _parameters(name):
    """In order, each with `=` if it may be left out."""
    module, _, attribute = name.rpartition(".")
    found = getattr(importlib.import_module(module), attribute)
    if inspect.isclass(found) and issubclass(found, pydantic.BaseModel):
        return {"fields": sorted(found.model_fields)}
    parameters = inspect.signature(found).parameters.values()
    listed = [p.name + "=" * (p.default is not p.empty) for p in parameters]
    is_data = dataclasses.is_dataclass(found)
    members = [member for member in vars(found) if is_data and not member.startswith("_")]
    return {"parameters": listed, "fields": sorted(members)}


def interface():
    commands = typer.main.get_command(make_app()).commands
    return {
        "flags": {
            name: sorted(
                flag for option in command.params for flag in option.opts if flag[0] == "-"
            )
            for name, command in commands.items()
        },
        "python": {name: _parameters(name) for name in NAMES},
    }


if __name__ == "__main__":
    print(json.dumps(interface()))
