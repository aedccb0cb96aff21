"""Open an interactive shell in a case's environment, or run the case's script under gdb."""

import datetime
import os
import shlex
from dataclasses import replace

from lab import state
from lab.case.lock import LockRequest
from lab.case.variants import plain_command
from lab.environment.locks import lock_for
from lab.environment.stack import toolchain_layer, with_functions
from lab.folders import copy_command
from lab.runtime.protocol import Base, Layer
from lab.trial import Prepared

# This Python is the one that gdb embeds, not the script's. No wheel is requested, so the date has
# no effect other than keeping the lock's key constant.
_GDB_LOCK_REQUEST = LockRequest(
    python="3.13", conda=("gdb>=16",), packages=(), date=datetime.date(2026, 1, 1)
)
_GDB_INSTALL_SCRIPT = """\
install_conda "$LAB_GDB/prefix" --no-pyc
mkdir "$LAB_GDB/bin"
ln -s ../prefix/bin/gdb "$LAB_GDB/bin/gdb"
"""


def open_shell(prepared: Prepared, command: str | None) -> int:
    """Start bash in the case's environment and return its exit code.

    If `command` is given, bash runs that command and exits. Otherwise the shell is interactive.
    """
    argv = ["bash", "-c", command] if command else ["bash", "--norc"]
    return _run_on_terminal(prepared, prepared.install_compiler(), argv)


def open_gdb(prepared: Prepared, command: str | None) -> int:
    """Run the case's script under gdb until it crashes, and return gdb's exit code.

    If `command` is given, gdb then runs each of its lines and exits. Otherwise gdb waits for the
    user's commands.
    """
    setup, settings = prepared.setup, prepared.settings
    toolchain = toolchain_layer(settings, Base(""), lock_for(settings, _GDB_LOCK_REQUEST))
    top = prepared.install_compiler()  # gdb gets its own conda prefix, so no other package changes.
    layer = replace(
        toolchain,
        name="gdb",
        parent=top,
        script=with_functions(_GDB_INSTALL_SCRIPT),
        epoch=None,
        title="gdb",
        env={},
        mounted=True,
        shared="any",
    )
    prepared.runtime.ensure(layer)
    # PYTHONPATH is for the script, and holds packages that gdb's own Python cannot load.
    argv = ["-quiet", "-nx", "-eiex", "set python ignore-environment on", "-ex", "run-to-crash"]
    argv += (
        ["-batch", *(x for each in command.splitlines() for x in ("-ex", each))] if command else []
    )
    argv += ["--args", *plain_command(setup.trial.case, setup.variant)]
    # A debug build records its source files as being under /opt/lab/tvm.
    sources = '-iex "set substitute-path /opt/lab/tvm $LAB_TVM"'
    gdb = f'gdb -ix "$LAB_INPUT/gdbinit" {sources} {shlex.join(argv)}'
    # Job control (`set -m`) gives gdb the terminal, so Ctrl-C does not reach lab or the sandbox.
    job = f'if [ -t 0 ] && [ -t 2 ]; then set -m; fi; {gdb}; exit "$?"'
    return _run_on_terminal(prepared, layer, ["bash", "-c", job])


def _run_on_terminal(prepared: Prepared, layer: Layer, argv: list[str]) -> int:
    """Run `argv` on the user's terminal, in a copy of the case's folder; return the exit code."""
    copy = copy_command(prepared.setup.trial.case, "$LAB_INPUT/case")
    with prepared.card() as card:
        job = prepared.job(f"{copy}\nexec {shlex.join(argv)}\n", [card.uuid] if card else [])
        files = {**job.files, "gdbinit": state.bundled("images") / "gdbinit"}
        env = {"TERM": os.environ.get("TERM", "dumb"), "PS1": "lab$ ", **job.env}
        return prepared.runtime.shell(replace(job, layer=layer, files=files, env=env))
