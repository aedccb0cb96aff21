"""Wall time of `lab bisect` and of real `git bisect run`, with real compiles.

    python -m benchmarks.bisect_wall [--commits 200] [--files 32] [--culprit error]

Both sides bisect one generated repository, and both start with no build and nothing of it in
ccache. `git bisect run` works in the clone with no container, with the same g++, ninja and ccache,
keeps its build tree, and builds at TVM's own -O2. Installing the tools is not timed.
"""

import argparse
import os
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
    # Lab confirms this one on two release builds.
    "wrong-result": {"src/runtime/add.cc": tvm_trees.ADD.replace("a + b", "a + b + 1")},
    "python": PYTHON_BUG,
}


def with_lab(folder, repo, good, bad, runtime):
    ends = ("--good", good, "--bad", bad, "--runtime", runtime)
    answer = lab("bisect", folder / "repro.py", "--repo", repo.path, *ends)
    runs = sum(step["runs"] for step in answer["steps"] + answer["hints"])
    return answer["after"]["commit"], compiled(answer), runs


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
    install_tools(folder, options.runtime)
    repo, culprit = CostlyRepo(folder / "tvm", options.files), options.commits * 3 // 5
    commits = repo.grow(options.commits + 1, plant={culprit: CULPRITS[options.culprit]})
    print(f"{options.commits} commits, {options.files} costly files, {os.cpu_count()} cores")
    print(f"{'':16}{'builds':>7}{'runs':>6}{'seconds':>9}", flush=True)
    sides = (
        ("lab bisect", with_lab, options.runtime),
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
    parser.add_argument("--culprit", choices=CULPRITS, default="error")
    parser.add_argument("--runtime", choices=["local", "docker"], default="docker")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args())
