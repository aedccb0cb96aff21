"""gdb, as a layer on top of any environment. It has a prefix of its own, so nothing else moves."""

import datetime
from dataclasses import replace

from lab.case.lock import Request
from lab.environment.locks import lock_for
from lab.environment.stack import conda_prefix, toolchain_layer
from lab.runtime.protocol import Base, Layer
from lab.settings import Settings

# The Python is gdb's own. No wheel is asked for, so the date only keeps the lock's key fixed.
_REQUEST = Request(python="3.13", conda=("gdb>=16",), packages=(), date=datetime.date(2026, 1, 1))
_INSTALL = f"""\
{conda_prefix("$LAB_GDB", "--no-pyc")}\
mkdir "$LAB_GDB/bin"
ln -s ../prefix/bin/gdb "$LAB_GDB/bin/gdb"
"""


def gdb_layer(settings: Settings, top: Layer) -> Layer:
    packages = toolchain_layer(settings, Base(""), lock_for(settings, _REQUEST))
    return replace(packages, name="gdb", parent=top, script=_INSTALL, title="gdb", env={})
