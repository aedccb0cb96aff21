"""A case and its environment as an image that needs no lab: a layer on top, or a Dockerfile."""

import json
import shlex

from lab import state
from lab.case.model import Case
from lab.case.variants import exports, plain_command
from lab.folders import copy_command
from lab.runtime.layers import variables
from lab.runtime.protocol import Files, Job, Layer
from lab.trial import Prepared

_NOBODY = "65534:65534"


def case_layer(prepared: Prepared) -> Layer:
    case = prepared.setup.trial.case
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


def build_context(prepared: Prepared, case: Case) -> Files:
    """A Dockerfile that installs the layers with lab's own scripts, and all but `case/` for it."""
    setup, job = prepared.setup, _job(prepared, case, "")
    base = prepared.installed.base.pinned or setup.constraints.pins.base or setup.settings.base
    files: Files = {
        "Dockerfile": _dockerfile(base, job).encode(),
        "environment/run.sh": job.command.encode(),
    }
    for layer in job.layer.stack:
        inputs = {**layer.inputs(), "install.sh": _install_script(layer).encode()}
        files = {**files, **{f"environment/{layer.name}/{name}": x for name, x in inputs.items()}}
    return files


def _job(prepared: Prepared, case: Case, first: str) -> Job:
    # The shell stays as process 1, where Python would ignore the signal that ends a crash.
    command = f'{first}\n{shlex.join(plain_command(case, prepared.setup.variant))}\nexit "$?"\n'
    return prepared.job(command, ["all"] * (prepared.setup.constraints.device == "gpu"))


def _dockerfile(base: str, job: Job) -> str:
    env = {**variables(job.layer), **job.env, "HOME": "/tmp", "USER": "nobody"}
    pairs = (f"{name}={json.dumps(value)}".replace("$", r"\$") for name, value in env.items())
    installs = (f"sh /environment/{layer.name}/install.sh" for layer in job.layer.stack)
    # Few steps, and the light ones first: some engines compare the whole tree after each.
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
        'export HOME="$(mktemp -d)"',
        "trap 'rm -rf \"$HOME\"' EXIT",
        f'mkdir -p {layer.folder}; cd "$HOME"',
    ]
    return "\n".join([*lines, "", layer.script])
