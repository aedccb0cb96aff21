"""The `lab build` command, which makes a Docker image that runs a case."""

import re
from typing import Annotated

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_document, say, say_fields


@options.grouped
def command(
    target: options.Target,
    tvm: options.Tvm = None,
    *,
    shared: options.EnvironmentOptions,
    tag: Annotated[str | None, option("--tag NAME", "The name to give the Docker image.")] = None,
    as_json: options.Json = False,
) -> None:
    """Build one Docker image that contains a case and its environment, and runs without lab."""
    from lab.cli.trials import TrialFactory
    from lab.export.image import case_layer, run_command
    from lab.runtime.docker import DockerRuntime
    from lab.trial import prepare_trial

    trials = TrialFactory.of(shared)
    settings, trial = trials.settings, trials.for_target(target, tvm)
    prepared = prepare_trial(trial.self_contained(), settings, to_run=False)
    setup, runtime = prepared.setup, prepared.runtime
    layer = case_layer(prepared)
    runtime.ensure(layer)
    image = folder = None
    if isinstance(runtime, DockerRuntime):
        name = "-".join(re.findall(r"[a-z0-9]+", trial.case.name.lower())) or "script"
        suffix = "" if setup.variant.name == "default" else f"-{setup.variant.name}"
        image = tag or f"{settings.image_prefix}/{name}:{setup.ref[:12]}{suffix}"
        runtime.tag(layer, image)
    else:
        folder = runtime.locate(prepared.installed.layer)
    if as_json:
        built = {"case": trial.case.name, "variant": setup.variant.name, "ref": setup.ref}
        deviations = [deviation.model_dump() for deviation in prepared.deviations]
        print_document(**built, image=image, folder=folder, deviations=deviations)
        return
    say(f"Built {trial.case.name} on TVM {setup.ref[:12]}: {image or folder}")
    say_fields(
        *(("deviation", str(deviation)) for deviation in prepared.deviations),
        ("run it", image and run_command(setup, image)),
    )
