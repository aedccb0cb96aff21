"""Compiles images/crash.c. Run as a module, it writes the result to images/crash.s."""

import shlex
import subprocess
import sys

from tests.support.cli import ROOT

HEADER = "# Generated from crash.c by `python -m tests.support.crash_handler`. Do not edit.\n"
FLAGS = "-std=gnu11 -O1 -fPIC -fcf-protection=none -fno-stack-protector -fno-ident"
# The case's lock pins the compiler, so the output is the same everywhere.
COMMAND = (
    "shell",
    "case-20117",
    "--command",
    f"printf %s {shlex.quote((ROOT / 'images/crash.c').read_text())} | gcc {FLAGS} -xc -S -o - -",
)

if __name__ == "__main__":
    compiled = subprocess.check_output([sys.executable, "-m", "lab", *COMMAND], text=True)
    (ROOT / "images/crash.s").write_text(HEADER + compiled)
