"""Run the steps of one build, from the sources to the tar file. Runs on Python 3.5 and later."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
import zipfile

import configure
import isolation
import launcher
import lookups
import pack
import quick
import tree
from ninja import Ninja

INPUT, OUTPUT, TREE = (os.environ["LAB_" + name] for name in ("INPUT", "OUTPUT", "TREE"))
WORK = os.path.join(TREE, "work")
SOURCE, HELPERS = os.path.join(WORK, "tvm"), os.path.join(WORK, "helpers")
BUILD = os.path.join(SOURCE, "build")  # setup.py and the package both look for it there
STATISTICS = os.path.join(WORK, "ccache.log")

LIBRARY = re.compile(r"(lib/)?lib(tvm|nnvm)(?!\w*(allvisible|test))\w*\.so$")
SHARED = re.compile(r"\.so[.\d]*$")
# The CMake target that builds the Cython binding, in trees that have no other binding.
CYTHON_TARGET = "tvm_cython"
# The files in build/ that survive reconfiguring. Everything else there is generated again, as in a
# new tree.
OBJECTS = re.compile(
    r"(.*/)?CMakeFiles/.*\.o({})?$|{}|{}".format(
        re.escape(launcher.BY_GCC), launcher.PREFIX, launcher.UNIT
    )
)
RECORDS = (".ninja_deps", ".ninja_log", "lookups", "prefixes.json")
# The CMake commands that can read a file without ninja recording the dependency.
CMAKE_READS = re.compile(rb"(?i)(?:file\s*\(\s*(?:READ|STRINGS|MD5|SHA\w+)|execute_process)[^)]*")
LOAD = "import ctypes, sys; [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in sys.argv[1:]]"
# Exit codes for lab: the tree does not build, or the failure may be due to the quick profile.
DOES_NOT_BUILD, NOT_QUICKLY = 3, 4


class StepFailed(Exception):
    def __init__(self, step, status=DOES_NOT_BUILD):
        self.step, self.status = step, status


def say(text):
    print("lab: " + text, flush=True)


class BuildSteps:
    def __init__(self, plan):
        self.plan, self.quick = plan, plan["profile"] == "quick"
        self.started = time.monotonic()

    def run(self):
        self.begin("sync")
        self.tracked = tree.sync(os.path.join(INPUT, "source.tar"), SOURCE)
        if "CMakeLists.txt" not in self.tracked:
            say("error: this tree has no CMakeLists.txt, so it is not TVM")
            raise StepFailed("configure")
        tree.remove(STATISTICS)
        isolation.limit_programs(HELPERS)
        self.options = isolation.cmake_options(WORK)
        self.options.update(quick.install(HELPERS) if self.quick else {})
        self.configure()
        self.ninja = Ninja(BUILD, self.plan["jobs"])
        files = self.compile()
        site = self.build_ffi()
        self.begin("pack")
        read = self.describe()
        made = set(tree.walk(SOURCE, skip=["build"])) - self.tracked
        files += [name for name in made if re.match(r"python/tvm/.*\.so$", name)]
        files += filter(pack.TRACKED.match, self.tracked)
        if self.plan["profile"] == "debug":
            files += [name for name in read if "python" not in name.split("/")]
        pack.write(os.path.join(OUTPUT, "build.tar"), SOURCE, files, site)
        self.begin("done")

    def begin(self, step):
        say("{} ({:.1f} s)".format(step, time.monotonic() - self.started))

    def call(self, step, command, folder):
        self.begin(step)
        self.check(step, subprocess.call(command, cwd=folder, stdin=subprocess.DEVNULL))

    def check(self, step, status):
        """Raise StepFailed if a step's exit status is not 0. Exit if a signal killed the step."""
        if status < 0:
            sys.exit("lab: {} was killed by signal {}".format(step, -status))
        if status:
            rejected = os.path.exists(os.path.join(HELPERS, launcher.REJECTED))
            unsure = self.quick and step in ("compile", "ffi") and not rejected
            raise StepFailed(step, NOT_QUICKLY if unsure else DOES_NOT_BUILD)

    def configure(self):
        """Run CMake, unless none of its inputs changed since the previous build.

        CMake starts from an empty cache, or it would keep the previous commit's defaults.
        """
        chosen = configure.options(self.plan, SOURCE, HELPERS, self.options)
        self.read_by_cmake = read_by_cmake(self.tracked)
        names = [
            name
            for name in self.tracked
            if name.endswith(lookups.SOURCES + (".cmake", "CMakeLists.txt"))
            or not (name.startswith(("tests/", "docs/")) or re.match(r"python/.*\.py$", name))
        ]
        wanted = tree.digest(SOURCE, names, by_name=(".cc", ".h")) + repr(sorted(chosen.items()))
        wanted += tree.digest(SOURCE, self.read_by_cmake)
        mark = os.path.join(BUILD, "configured")
        before = json.loads(os.fsdecode(tree.read(mark))) if os.path.exists(mark) else {}
        # The sync has removed whatever CMake wrote among the sources.
        is_whole = all(name.startswith("build/") for name in before.get("generated", ()))
        if before.get("wanted") == wanted and is_whole:
            self.generated = before["generated"]
            self.call("configure", ["ninja", "build.ninja"], BUILD)
            return
        for name in list(tree.walk(BUILD)):
            if not (OBJECTS.match(name) or name in RECORDS):
                os.unlink(os.path.join(BUILD, name))
        configure.write_config(SOURCE, chosen)
        cmake = ["cmake", "-GNinja", "-Wno-dev", "--no-warn-unused-cli"]
        self.call("configure", cmake + defines(chosen) + [".."], BUILD)
        self.generated = [
            name
            for name in set(tree.walk(SOURCE)) - self.tracked
            if "CMakeFiles/" not in name and not OBJECTS.match(os.path.basename(name))
        ]
        tree.write(mark, json.dumps({"wanted": wanted, "generated": self.generated}))

    def compile(self):
        """Build only the libraries that TVM's Python loads, and return the paths to pack.

        The libraries are found by a pattern, because their names differ between TVM versions.
        """
        self.begin("compile")
        rules = self.ninja.rules()
        real = sorted(name for name in rules if rules[name] != "phony")
        libraries = list(filter(LIBRARY.match, real))
        if not libraries:
            say("error: this tree's CMake makes no libtvm*.so")
            raise StepFailed("configure")
        cython = [CYTHON_TARGET] if self.plan["cython"] and CYTHON_TARGET in rules else []
        self.targets = libraries + cython
        self.units = self.ninja.units(self.targets)
        made = (os.path.relpath(os.path.join(BUILD, name), SOURCE) for name in real)
        made = [name for name in made if "CMakeFiles/" not in name and not name.startswith("..")]
        self.lookups = lookups.Lookups(SOURCE, self.tracked.union(self.generated, made), self.units)
        variables = self.drop_stale_objects()
        if self.quick:
            status, self.units = quick.make(
                self.ninja, self.targets, self.units, SOURCE, HELPERS, variables
            )
        else:
            status = self.ninja.make([self.targets], self.units, variables)
        self.check("compile", status)
        # Some libraries duplicate part of libtvm.so and cannot load beside it, while others need it
        # loaded first, so both ways are tried.
        main = [os.path.join(BUILD, x) for x in libraries if os.path.basename(x) == "libtvm.so"]
        for path in (os.path.join(BUILD, name) for name in libraries if "runtime" not in name):
            self.load([path], main + [path])
        if self.plan["cython"] and not cython and not find_ffi():
            setup = [sys.executable, "setup.py", "build_ext", "--inplace"]
            self.call("cython", setup, os.path.join(SOURCE, "python"))
        # Include the tree's other shared libraries, which may have been built as dependencies.
        shared = filter(SHARED.search, real)
        return [os.path.join("build", name) for name in shared if not name.startswith(("/", ".."))]

    def drop_stale_objects(self):
        """Delete every object file if an #include could resolve differently than in the last build.

        Return the environment variables to compile with, which tie ccache's entries to the current
        header lookups.
        """
        key, mark = self.lookups.key(), os.path.join(BUILD, "lookups")
        if not os.path.exists(mark) or tree.read(mark) != key.encode():
            for name in filter(OBJECTS.match, list(tree.walk(BUILD))):
                os.unlink(os.path.join(BUILD, name))
            tree.write(mark, key)
        variables = dict(os.environ, CCACHE_COMPILERCHECK=os.environ["CCACHE_COMPILERCHECK"] + key)
        del variables["CCACHE_NODIRECT"]
        return variables

    def load(self, *orders):
        """Check that a quick build's libraries load, trying each list in `orders` until one works.

        Each list is loaded in a separate process. The check is needed because unoptimised code can
        link and still refer to a symbol that nothing defines.
        """
        env = dict(os.environ, LD_LIBRARY_PATH=os.path.join(isolation.TOOLCHAIN, "no-driver"))
        commands = ([sys.executable, "-c", LOAD] + libraries for libraries in orders)
        if self.quick and all(subprocess.call(command, env=env) for command in commands):
            raise StepFailed("load", NOT_QUICKLY)

    def build_ffi(self):
        """Build the tree's apache-tvm-ffi package, and return the folder where it is unpacked.

        Return None if the tree has no such package. The package changes far less often than TVM
        does, so its build is cached.
        """
        folder = find_ffi()
        if folder is None:
            return None
        kept = os.path.join(WORK, "ffi")
        names = (name for name in self.tracked if name.startswith(folder + "/"))
        site = os.path.join(kept, tree.digest(SOURCE, names))
        if not os.path.exists(site):
            tree.remove(kept)
            os.makedirs(kept)
            # The version would come from git's tags, and the tree has no .git.
            os.environ["SETUPTOOLS_SCM_PRETEND_VERSION"] = "0+source"
            lines = (
                'set({} "{}" CACHE STRING "")\n'.format(*item) for item in self.options.items()
            )
            tree.write(os.path.join(HELPERS, "ffi.cmake"), "".join(lines))
            os.environ["CMAKE_ARGS"] = shlex.quote("-C" + os.path.join(HELPERS, "ffi.cmake"))
            code = "import sys, scikit_build_core.build as b; b.build_wheel(sys.argv[1])"
            self.call("ffi", [sys.executable, "-I", "-c", code, kept], os.path.join(SOURCE, folder))
            (wheel,) = os.listdir(kept)
            with zipfile.ZipFile(os.path.join(kept, wheel)) as archive:
                archive.extractall(site)
        self.load([os.path.join(site, n) for n in tree.walk(site) if re.search(r"/core.*so$", n)])
        return site

    def describe(self):
        """Write facts.json, and return the files of the tree that the compiler read."""
        readers = self.ninja.readers(self.units)
        for path in isolation.foreign(readers, WORK):
            sys.exit("lab: the tree includes this machine's {}; pin it with `conda`".format(path))
        own = {os.path.relpath(p, SOURCE): bits for p, bits in readers.items()}
        own = {name: "{:x}".format(bits) for name, bits in own.items() if name in self.tracked}
        others = {os.path.relpath(path, SOURCE) for path in self.ninja.inputs(self.targets)}
        log = os.fsdecode(tree.read(STATISTICS)) if os.path.exists(STATISTICS) else ""
        missed = re.findall(r"(?m)^# (.*)\n(?:\w+\n)*?cache_miss$", log)
        missed = {os.path.normpath(os.path.join(BUILD, name)) for name in missed}
        compiled = sum(unit.weight for unit in self.units if unit.source in missed)
        marks = (os.path.join(BUILD, unit.output + launcher.BY_GCC) for unit in self.units)
        clang = "clang and g++" if any(map(os.path.exists, marks)) else "clang"
        facts = {
            "compiler": clang if self.quick else "g++",
            "share": compiled / max(1, sum(unit.weight for unit in self.units)),
            "seconds": self.ninja.compile_seconds,
            "read": sorted(self.tracked & set(own).union(others, self.read_by_cmake)),
            "folders": sorted(self.lookups.folders),
            "probed": sorted(self.lookups.probed),
            "includes": {"weights": [unit.weight for unit in self.units], "readers": own},
        }
        tree.write(os.path.join(OUTPUT, "facts.json"), json.dumps(facts))
        return own


def read_by_cmake(tracked):
    """Return the tracked files that are named in a CMake command that reads or runs something."""
    scripts = (name for name in tracked if name.endswith((".cmake", "CMakeLists.txt")))
    paths = filter(os.path.isfile, (os.path.join(SOURCE, name) for name in scripts))
    commands = b" ".join(found for path in paths for found in CMAKE_READS.findall(tree.read(path)))
    words = set(re.findall(r"[\w.+-]+", os.fsdecode(commands)))
    return sorted(name for name in tracked if os.path.basename(name) in words)


def defines(options):
    return ["-D{}={}".format(*item) for item in sorted(options.items())]


def find_ffi():
    """Return the folder of the tree's apache-tvm-ffi package, or None if the tree has none."""
    for folder in ("3rdparty/tvm-ffi", "ffi"):
        if os.path.exists(os.path.join(SOURCE, folder, "pyproject.toml")):
            return folder
    return None
