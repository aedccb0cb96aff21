"""A wheel's environment gets g++ when a script calls it, and behaves as if it had always had it."""

import json

import pytest

from lab.case.lock import read_locks
from lab.environment.compiler import can_defer, compiler_layer, toolchain_without_compiler
from lab.runtime.protocol import Base
from lab.settings import Settings
from tests.support import crash_handler, engine
from tests.support.cli import ROOT

LOCK = read_locks(ROOT / "cases/case-20117/lock.json")[0]
# It hides its call well: from a thread, with no variables but PATH, and ignoring any failure.
COMPILES = """
import os, shutil, subprocess, sys, sysconfig, threading

def compile():
    with open("main.cc", "w") as file:
        file.write(
            '#include <Python.h>\\n#include <iostream>\\n'
            'int main() { std::cout << "embedded " << Py_GetVersion(); }'
        )
    flags = ["-I", sysconfig.get_path("include"), "-lpython3.11"]
    subprocess.call("g++ --version", shell=True, env={"PATH": os.environ["PATH"]})
    subprocess.call([sys.prefix + "/bin/g++", "main.cc", *flags])

assert not os.path.exists("main.cc")
thread = threading.Thread(target=compile)
thread.start(), thread.join()
subprocess.check_call("./a.out", env={})
real = set(os.listdir(os.environ["LAB_COMPILER"] + "/bin"))
print("\\nlacking:", [x for x in real - set(os.listdir(sys.prefix + "/bin")) if "-gnu-" in x])
"""


def installs(finished):
    return [line for line in finished.stderr.splitlines() if line.startswith("Installing")]


def test_the_compiler_is_installed_when_a_script_first_calls_it(new_lab, runtime):
    with engine.own_images() as prefix:
        lab = new_lab().using(LAB_IMAGE_PREFIX=prefix, LAB_RUNTIME=runtime)
        if runtime == "docker":
            lab = lab.using(LAB_BASE=engine.usual_base(Settings(home=lab.home)))
        crashes = lab.script("import ctypes\nctypes.string_at(0)\n", "crash.py")
        plain = lab("run", crashes, "--tvm", "0.26.0", "--json")
        assert installs(plain) and "g++" not in plain.stderr
        assert plain.json["environment"]["compiler"] == LOCK.compiler
        assert "_ctypes" in json.dumps(plain.json["outcome"]["frames"])

        command = ("run", lab.script(COMPILES), "--tvm", "0.26.0", "--json")
        first, second = lab(*command, "--repeat", "2"), lab(*command)
        assert (installs(first), installs(second)) == ([f"Installing g++ {LOCK.compiler}"], [])
        for finished in (first, second):
            assert [tally["verdict"] for tally in finished.json["tallies"]] == ["passed"]
            with open(finished.json["log"]) as log:
                printed = log.read()
            assert "embedded 3.11" in printed and "lacking: []" in printed
        lab("prune", "--budget", "0")


def test_toolchains_of_two_pythons_share_one_compiler(tmp_path):
    def change(file):
        return file.replace(sha256="0" * 64) if file.name == "python" else file

    settings = Settings(home=tmp_path)
    locks = [LOCK, LOCK.replace(toolchain=tuple(map(change, LOCK.toolchain)))]
    toolchains = [toolchain_without_compiler(settings, Base("image"), lock) for lock in locks]
    compilers = [compiler_layer(settings, *pair) for pair in zip(toolchains, locks, strict=True)]
    assert toolchains[0].key != toolchains[1].key and compilers[0].key == compilers[1].key


@pytest.mark.parametrize("package", ["clang", "cuda-nvcc-impl", "cmake>=3.20"])
def test_a_toolchain_with_other_tools_keeps_its_compiler(package):
    request = LOCK.request.replace(conda=(*LOCK.request.conda, package))
    assert can_defer(LOCK) and not can_defer(LOCK.replace(request=request))


@pytest.mark.docker
def test_the_crash_handlers_assembly_is_that_of_its_source(lab):
    compiled = crash_handler.HEADER + lab(*crash_handler.COMMAND).stdout
    assert (ROOT / "images/crash.s").read_text() == compiled, crash_handler.HEADER
