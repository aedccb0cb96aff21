"""Builds TVM inside an environment. Runs on Python 3.5 and later.

$LAB_INPUT holds source.tar and plan.json. $LAB_TREE and $LAB_CCACHE persist. $LAB_OUTPUT gets
build.tar, the files that make the commit's Python importable, and facts.json on how it went.
"""

import fcntl
import json
import os
import signal
import sys
import threading

import steps
import tree

# Present only while the tree is as a build left it that ran to its end.
SETTLED = os.path.join(steps.TREE, "settled")


def set_variables(plan):
    os.environ.update(
        CC="gcc",
        CXX="g++",
        CCACHE_DIR=os.environ["LAB_CCACHE"],
        CCACHE_BASEDIR=steps.WORK,
        CCACHE_COMPILERCHECK="string:{toolchain}-{epoch}".format(**plan),
        CCACHE_MAXSIZE="10G",
        CCACHE_NODIRECT="1",  # The direct mode is safe only with the key from lookups.py.
        CCACHE_SLOPPINESS="include_file_ctime,include_file_mtime",  # They were just written.
        CCACHE_STATSLOG=steps.STATISTICS,
        CMAKE_BUILD_PARALLEL_LEVEL=str(plan["jobs"]),
        CMAKE_C_COMPILER_LAUNCHER="ccache",
        CMAKE_CXX_COMPILER_LAUNCHER="ccache",
        NINJA_STATUS="[%f/%t] ",
        PYTHONDONTWRITEBYTECODE="1",
    )


def attempt(plan, warm):
    """Returns the exit status."""
    if not warm:
        tree.remove(steps.WORK)
    steps.say("tree is " + ("warm" if warm else "new"))
    try:
        steps.BuildSteps(plan).run()
    except steps.StepFailed as failure:
        steps.say("failed: {}".format(failure.step))
        return failure.status
    return 0


def stop_with_lab():
    """Lab holds the other end of standard input for as long as it lives."""
    while os.read(0, 1024):
        pass
    os.killpg(0, signal.SIGKILL)


def main():
    threading.Thread(target=stop_with_lab, daemon=True).start()
    plan = json.loads(tree.read(os.path.join(steps.INPUT, "plan.json")).decode("utf-8"))
    set_variables(plan)
    with open(os.path.join(steps.TREE, "lock"), "w") as lock:
        # The build of a lab that was killed may not have stopped yet.
        fcntl.flock(lock, fcntl.LOCK_EX)
        warm = os.path.exists(SETTLED)
        tree.remove(SETTLED)
        status = attempt(plan, warm)
        # What another commit left in the tree must never be why this one is called unbuildable.
        if status and warm:
            status = attempt(plan, warm=False)
        tree.write(SETTLED, "")
    return status


if __name__ == "__main__":
    sys.exit(main())
