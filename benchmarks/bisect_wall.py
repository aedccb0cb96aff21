"""Wall time of `lab bisect` and of real `git bisect run`, with real compiles.

    python -m benchmarks.bisect_wall [--commits 200] [--files 32] [--culprit error]

Both sides bisect one generated repository, and both start with no build and nothing of it in
ccache. `git bisect run` works in the clone with no container, with the same g++, ninja and ccache,
keeps its build tree, and builds at TVM's own -O2. Installing the tools is not timed.
With `--culprit beside-wheel` the other side is one cold release build, which no proof can beat.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.costly_tree import CostlyRepo, compiled, install_tools, lab
from lab.case.script import import_tvm_case
from lab.environment.stack import toolchain_layer
from lab.runtime.choose import open_runtime
from lab.settings import load_settings
from lab.trial import Trial
from lab.trial.planning import draft_spec
from tests.support import tvm_trees
from tests.support.tvm_repo import CPP_BUG, PYTHON_BUG
from tests.support.wheel_repo import add_wheel_python, edited

STEP = """\
export PATH="{toolchain}/bin:$PATH" LD_LIBRARY_PATH="{toolchain}/lib" CCACHE_DIR="{folder}/ccache"
export CC=gcc CXX=g++ PYTHONDONTWRITEBYTECODE=1
mkdir -p build && cd build
[ -f build.ninja ] || cmake .. -GNinja -DUSE_LLVM=llvm-config -DCMAKE_CXX_FLAGS=-O2 \\
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache || exit 255
ninja -j {jobs} tvm || exit 125
PYTHONPATH=../python python "{folder}/repro.py"
"""
CULPRITS = {
    "error": CPP_BUG,
    "wrong-result": {"src/runtime/add.cc": tvm_trees.ADD.replace("a + b", "a + b + 1")},
    "python": PYTHON_BUG,
}
MEMOIZE, START = "python/tvm/contrib/pickle_memoize.py", "def memoize(key, save_at_exit=False):\n"
WHEEL_SCRIPT = "from tvm.contrib import pickle_memoize\npickle_memoize.memoize('key')\n"


def with_lab(folder, repo, good, bad, flags):
    """Also prints when lab first names a likely commit."""
    ends = ("--repo", repo.path, "--good", good, "--bad", bad, *flags, "--json")
    command = [sys.executable, "-m", "lab", "bisect", folder / "repro.py", *ends]
    started = time.monotonic()
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True) as process:
            for line in process.stderr:
                if "likely came with" in line:
                    print(f"{'  likely after':29}{time.monotonic() - started:9.0f}", flush=True)
        output.seek(0)
        answer = json.load(output)
    runs = sum(step["runs"] for step in answer["steps"] + answer["hints"])
    return answer["after"]["commit"], compiled(answer), runs


def beside_one_build(folder, options):
    """A cause in Python, with a wheel at the good end, beside `lab run` of a tree as costly."""
    (folder / "repro.py").write_text(WHEEL_SCRIPT)
    where = ("--runtime", options.runtime)

    def history(name, files):
        repo = CostlyRepo(folder / name / "tvm", files)
        add_wheel_python(repo, load_settings())
        repo.git("tag", "v0.26.0")
        bug = edited(repo, MEMOIZE, START, f"{START}    assert key != 'key', 'no cache'\n")
        return repo, repo.grow(options.commits, plant={options.commits * 3 // 5: bug})

    def run(repo, ref):
        started = time.monotonic()
        lab("run", folder / "repro.py", "--repo", repo.path, "--tvm", ref, *where)
        return time.monotonic() - started

    repo, commits = history("warm-up", 1)
    run(repo, "0.26.0"), run(repo, commits[-1])
    repo, commits = history("floor", options.files)
    floor = run(repo, commits[-1])
    repo, commits = history("bisect", options.files)
    started = time.monotonic()
    named = with_lab(folder, repo, "0.26.0", commits[-1], (*where, "--match", "no cache"))
    seconds = time.monotonic() - started
    assert named[0] == commits[options.commits * 3 // 5]
    print(
        f"{named[1]} builds, {seconds:.0f} s: {seconds / floor:.2f} times a build's {floor:.0f} s"
    )


def with_git(folder, repo, good, bad, toolchain):
    step = STEP.format(toolchain=toolchain, folder=folder, jobs=os.cpu_count())
    (folder / "step.sh").write_text(step)
    repo.git("submodule", "update", "--init", "3rdparty/dlpack")
    repo.git("bisect", "start", bad, good)
    log = repo.git("bisect", "run", "sh", folder / "step.sh")
    return repo.git("rev-parse", "refs/bisect/bad"), log.count("Linking CXX"), log.count("running ")


def toolchain_folder(repo):
    settings = load_settings(repo=str(repo.path), runtime="local")
    spec = draft_spec(Trial(import_tvm_case(), tvm=repo.head), settings)
    runtime = open_runtime(settings, trusted=False)
    layer = toolchain_layer(settings, runtime.base(spec.base), spec.lock)
    runtime.ensure(layer)
    return runtime.locate(layer)


def main(folder, options):
    if options.culprit == "beside-wheel":
        beside_one_build(folder, options)
        return
    install_tools(folder, options.runtime)
    repo, culprit = CostlyRepo(folder / "tvm", options.files), options.commits * 3 // 5
    commits = repo.grow(options.commits + 1, plant={culprit: CULPRITS[options.culprit]})
    print(f"{options.commits} commits, {options.files} costly files, {os.cpu_count()} cores")
    print(f"{'':16}{'builds':>7}{'runs':>6}{'seconds':>9}", flush=True)
    match = ("--match", options.match) if options.match else ()
    sides = (
        ("lab bisect", with_lab, ("--runtime", options.runtime, *match)),
        ("git bisect run", with_git, toolchain_folder(repo)),
    )
    for name, search, more in sides:
        started = time.monotonic()
        named, builds, runs = search(folder, repo, commits[0], commits[-1], more)
        assert named == commits[culprit], f"{name} named {named}, not {commits[culprit]}"
        print(f"{name:16}{builds:7}{runs:6}{time.monotonic() - started:9.0f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--commits", type=int, default=200)
    parser.add_argument("--files", type=int, default=32)
    parser.add_argument("--culprit", choices=[*CULPRITS, "beside-wheel"], default="error")
    parser.add_argument("--match", help="the signature, which lab must otherwise learn and prove")
    parser.add_argument("--runtime", choices=["local", "docker"], default="docker")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args())
