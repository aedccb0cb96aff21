"""Build TVM inside an environment. Runs on Python 3.5 and later.

$LAB_INPUT contains source.tar and plan.json. $LAB_TREE and $LAB_CCACHE persist between builds. Two
files are written to $LAB_OUTPUT: build.tar, with the files that the commit's Python package needs
in order to import, and facts.json, which describes the build.
"""

import fcntl
import json
import os
import signal
import sys
import threading

import steps
import tree

# This marker exists only if the last build in the tree ran to its end without being interrupted.
SETTLED = os.path.join(steps.TREE, "settled")


def set_variables(plan):
    os.environ.update(
        CC="gcc",
        CXX="g++",
        CCACHE_DIR=os.environ["LAB_CCACHE"],
        CCACHE_BASEDIR=steps.WORK,
        CCACHE_COMPILERCHECK="string:{toolchain}-{epoch}".format(**plan),
        CCACHE_MAXSIZE="10G",
        CCACHE_NODIRECT="1",  # ccache's direct mode is safe only with lookups.py's key.
        # The sources were just written, and ccache would distrust such new files.
        CCACHE_SLOPPINESS="include_file_ctime,include_file_mtime",
        CCACHE_STATSLOG=steps.STATISTICS,
        CMAKE_BUILD_PARALLEL_LEVEL=str(plan["jobs"]),
        CMAKE_C_COMPILER_LAUNCHER="ccache",
        CMAKE_CXX_COMPILER_LAUNCHER="ccache",
        NINJA_STATUS="[%f/%t] ",
        PYTHONDONTWRITEBYTECODE="1",
    )


def attempt(plan, warm):
    """Run the build and return its exit status. Unless `warm`, delete the previous build first."""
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
    """Kill the build when lab exits, which closes the other end of standard input."""
    while os.read(0, 1024):
        pass
    os.killpg(0, signal.SIGKILL)


def main():
    threading.Thread(target=stop_with_lab, daemon=True).start()
    plan = json.loads(tree.read(os.path.join(steps.INPUT, "plan.json")).decode("utf-8"))
    set_variables(plan)
    with open(os.path.join(steps.TREE, "lock"), "w") as lock:
        # Wait for the lock, since a build started by a killed lab process may still be running.
        fcntl.flock(lock, fcntl.LOCK_EX)
        warm = os.path.exists(SETTLED)
        tree.remove(SETTLED)
        status = attempt(plan, warm)
        # Retry from scratch, so that another commit's leftovers never make this commit unbuildable.
        if status and warm:
            status = attempt(plan, warm=False)
        tree.write(SETTLED, "")
    return status


if __name__ == "__main__":
    sys.exit(main())
