"""Package a case and its environment as a Docker image, or a Dockerfile, that runs without lab."""

import json
import shlex
from dataclasses import replace

from lab import state
from lab.case.model import Case
from lab.case.private import shareable
from lab.case.variants import exports, needs_pytest, plain_command, variant_of
from lab.folders import copy_command
from lab.runtime.layers import variables
from lab.runtime.protocol import Files, Job, Layer
from lab.trial import Prepared, Setup
from lab.trial.attempt import NO_TEST_COLLECTED

_NOBODY = "65534:65534"


def case_layer(prepared: Prepared) -> Layer:
    """Return the top layer that adds the case's files and run command to its environment.

    The layer contains no values of private environment variables.
    """
    case = shareable(prepared.setup.case)
    job = _job(prepared, case, copy_command(case, "$LAB_CASE"))
    env = exports(job.env)
    return Layer(
        "case",
        job.layer,
        'cp -R "$LAB_INPUT/." "$LAB_CASE"',
        state.digest(case.hashes, env, job.command),
        lambda: case.files,
        title=case.name,
        command=("sh", "-c", env + job.command),
    )


def run_command(setup: Setup, image: str, *flags: str) -> str:
    """Return the `docker run` command that runs the case's image.

    Private environment variables are passed by name, so whoever runs it supplies their values.
    """
    gpus = ["--gpus", "all"] * (setup.device == "gpu")
    private = (word for name in shareable(setup.case).spec.needs_env for word in ("--env", name))
    return shlex.join(["docker", "run", "--rm", *flags, *gpus, *private, image])


def shareable_setup(setup: Setup, case: Case) -> Setup:
    """Return `setup` with its case replaced by `case`, a copy that is safe to publish."""
    variant = variant_of(case, setup.variant.name)
    return replace(setup, trial=replace(setup.trial, case=case), variant=variant)


def build_context(prepared: Prepared, case: Case, under_pytest: bool) -> Files:
    """Return the files of a Docker build context, except for the `case/` folder.

    The Dockerfile installs each layer with the same script that lab uses.
    """
    job = _job(prepared, case, "", under_pytest)
    job = replace(job, layer=prepared.installed.compiler or job.layer)  # Nothing installs it later.
    base = prepared.installed.base.pinned or prepared.setup.pins.base or prepared.settings.base
    files: Files = {
        "Dockerfile": _dockerfile(base, job).encode(),
        "environment/run.sh": job.command.encode(),
    }
    for layer in job.layer.stack:
        inputs = {**layer.inputs(), "install.sh": _install_script(layer).encode()}
        files = {**files, **{f"environment/{layer.name}/{name}": x for name, x in inputs.items()}}
    return files


def _job(prepared: Prepared, case: Case, preamble: str, under_pytest: bool | None = None) -> Job:
    """Return the job that runs the shell command `preamble` and then the case's script.

    If `under_pytest` is None and pytest finds no test in the script, the job falls back to running
    the script as a plain program.
    """
    setup = shareable_setup(prepared.setup, case)
    lines = [preamble, shlex.join(plain_command(case, setup.variant, under_pytest)), 'code="$?"']
    if under_pytest is None and needs_pytest(case, setup.variant) and not setup.variant.test:
        program = shlex.join(plain_command(case, setup.variant, pytest=False))
        lines.append(f'if [ "$code" = {NO_TEST_COLLECTED} ]; then {program}; code="$?"; fi')
    # The shell must stay PID 1: as PID 1, Python would ignore the signal that ends a crash.
    command = "\n".join([*lines, 'exit "$code"\n'])
    public = replace(prepared, plan=replace(prepared.plan, setup=setup))
    return public.job(command, ["all"] * (setup.device == "gpu"))


def _dockerfile(base: str, job: Job) -> str:
    env = {**variables(job.layer), **job.env, "HOME": "/tmp", "USER": "nobody"}
    pairs = (f"{name}={json.dumps(value)}".replace("$", r"\$") for name, value in env.items())
    installs = (f"sh /environment/{layer.name}/install.sh" for layer in job.layer.stack)
    # Use few steps, with the small ones first: some engines diff the whole file system after each.
    lines = [
        f"ARG BASE={base}",
        "FROM ${BASE}",
        "ENV " + " \\\n    ".join(pairs),
        "WORKDIR /work",
        'CMD ["sh", "/environment/run.sh"]',
        "COPY environment /environment",
        "RUN " + " \\\n    && ".join([*installs, f"chown {_NOBODY} /work /environment/run.sh"]),
        f"COPY --chown={_NOBODY} case /work",
        f"USER {_NOBODY}",
    ]
    return "\n".join(lines) + "\n"


def _install_script(layer: Layer) -> str:
    env = {**variables(layer), "LAB_INPUT": f"/environment/{layer.name}"}
    lines = [
        f"# Installs {layer.title}.",
        "set -e",
        *(f"export {name}={shlex.quote(value)}" for name, value in env.items()),
        'export HOME="$(mktemp -d)"; export TMPDIR="$HOME"',
        "trap 'rm -rf \"$HOME\"' EXIT",
        f'mkdir -p {layer.folder}; cd "$HOME"',
    ]
    return "\n".join([*lines, "", layer.script])
