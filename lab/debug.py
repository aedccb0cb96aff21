"""A case's environment by hand: a shell in it, or its script under gdb."""

import datetime
import os
import shlex
from dataclasses import replace

from lab import state
from lab.case.lock import LockRequest
from lab.case.variants import plain_command
from lab.environment.locks import lock_for
from lab.environment.stack import conda_prefix, toolchain_layer
from lab.folders import copy_command
from lab.runtime.protocol import Base, Layer
from lab.trial import Prepared

# The Python is gdb's own. No wheel is asked for, so the date only keeps the lock's key fixed.
_REQUEST = LockRequest(
    python="3.13", conda=("gdb>=16",), packages=(), date=datetime.date(2026, 1, 1)
)
_INSTALL = f"""\
{conda_prefix("$LAB_GDB", "--no-pyc")}\
mkdir "$LAB_GDB/bin"
ln -s ../prefix/bin/gdb "$LAB_GDB/bin/gdb"
"""


def open_shell(prepared: Prepared, line: str | None) -> int:
    """bash, which runs `line` and leaves if there is one. Gives its exit code."""
    argv = ["bash", "-c", line] if line else ["bash", "--norc"]
    return _enter(prepared, prepared.installed.layer, argv)


def open_gdb(prepared: Prepared, line: str | None) -> int:
    """The script under gdb. Where it stops, gdb takes `line`, or else the user's commands."""
    setup, settings = prepared.setup, prepared.settings
    own = toolchain_layer(settings, Base(""), lock_for(settings, _REQUEST))
    top = prepared.installed.layer  # gdb has a prefix of its own, so nothing else moves.
    layer = replace(own, name="gdb", parent=top, script=_INSTALL, title="gdb", env={})
    prepared.runtime.ensure(layer)
    # PYTHONPATH is for the script, and holds packages that gdb's own Python cannot load.
    argv = ["-quiet", "-nx", "-eiex", "set python ignore-environment on", "-ex", "run-to-crash"]
    argv += ["-batch", *(x for each in line.splitlines() for x in ("-ex", each))] if line else []
    argv += ["--args", *plain_command(setup.trial.case, setup.variant)]
    sources = '-iex "set substitute-path /opt/lab/tvm $LAB_TVM"'  # where a debug build puts them
    gdb = f'gdb -ix "$LAB_INPUT/gdbinit" {sources} {shlex.join(argv)}'
    # As a job of its own it gets the terminal, and Ctrl-C does not reach lab or the sandbox.
    job = f'if [ -t 0 ] && [ -t 2 ]; then set -m; fi; {gdb}; exit "$?"'
    return _enter(prepared, layer, ["bash", "-c", job])


def _enter(prepared: Prepared, layer: Layer, argv: list[str]) -> int:
    copy = copy_command(prepared.setup.trial.case, "$LAB_INPUT/case")
    with prepared.card() as card:
        job = prepared.job(f"{copy}\nexec {shlex.join(argv)}\n", [card.uuid] if card else [])
        files = {**job.files, "gdbinit": state.bundled("images") / "gdbinit"}
        env = {"TERM": os.environ.get("TERM", "dumb"), "PS1": "lab$ ", **job.env}
        return prepared.runtime.shell(replace(job, layer=layer, files=files, env=env))
