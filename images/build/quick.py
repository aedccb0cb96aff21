"""Set up clang, mold and precompiled headers for a quick build. Runs on Python 3.5 and later.

CMake still configures for g++, so that the tree's options are those of a release build.
"""

import collections
import glob
import hashlib
import json
import os
import re
import shlex
import shutil
import sys

import headers
import launcher
import lookups
import tree
import unity

# The smallest group of files that gets a precompiled header. Precompiling costs more than compiling
# one file, and saves each file over half of its time.
LEAST_FILES = 4
# Link with mold, and fall back to ld.bfd. lld is unsuitable, because the .ctors of older LLVMs'
# static libraries would never run.
LINKER = '#!/bin/sh\n{} "$@" 2>/dev/null || exec ld.bfd "$@"\n'
STANDARDS = {"2011": "11", "2014": "14", "2017": "17", "2020": "20"}


def install(helpers):
    """Write the clang and mold wrappers into `helpers`, and return CMake options to use them."""
    python = [sys.executable, "-S", shutil.copy(launcher.__file__, helpers)]
    script = '#!/bin/sh\nexec {} --clang "$@"\n'.format(" ".join(map(shlex.quote, python)))
    tree.write(os.path.join(helpers, "clang++"), script, 0o755)
    script = LINKER.format(shlex.quote(_program("mold")))
    tree.write(os.path.join(helpers, "linker", "ld"), script, 0o755)
    tree.ask(["gcc", "-c", "-x", "c", os.devnull, "-o", os.path.join(helpers, "empty.o")])
    for name in (launcher.REJECTED, "clang.log"):
        tree.remove(os.path.join(helpers, name))
    return {"CMAKE_CXX_COMPILER_LAUNCHER": ";".join(python)}


def make(ninja, targets, objects, source, helpers, variables):
    """Build the targets, splitting each translation unit that fails.

    Return ninja's exit status, and the objects that took a compile.
    """
    prefixes = plan_headers(objects, source)
    grouping, clang, retried = unity.Unity(objects, prefixes, source), _clang(), []
    while True:
        units = {
            member.output: [name, member is members[0]]
            for name, members in grouping.units.items()
            for member in members
        }
        outputs = (each.output for each in objects)
        _remove_regrouped(ninja.build, {x: [prefixes.get(x), units.get(x)] for x in outputs})
        plan = {"clang": clang, "prefixes": prefixes, "units": units}
        tree.write(os.path.join(helpers, "quick.json"), json.dumps(plan))
        compiled = grouping.compiled()
        # Compile one file of each group first, so that no job waits for a precompiled header.
        first = sorted({prefixes.get(each.output): each.output for each in compiled}.values())
        status = ninja.make([retried or first, targets], compiled, variables, keep_going=True)
        if status == 0:
            grouping.remember_splits()
        is_broken = status < 0 or os.path.exists(os.path.join(helpers, launcher.REJECTED))
        retried = grouping.split_failed() if status and not is_broken else []
        if not retried:
            return status, compiled


def plan_headers(units, source):
    """Group the source files, and write a header to precompile for each large enough group.

    Return the name of each object's header.
    """
    build, groups, prefixes = os.path.join(source, "build"), collections.defaultdict(list), {}
    for unit in sorted(units):
        if unit.source.endswith((".cc", ".cpp")) and headers.scan(unit.source).plain:
            folder = os.path.relpath(os.path.dirname(unit.source), source).split("/")[:2]
            groups[(tuple(folder), unit.flags, unit.folders)].append(unit)
    for (_, flags, folders), members in groups.items():
        text = headers.common([unit.source for unit in members], folders, build)
        if text and len(members) >= LEAST_FILES:
            # Naming the header by its content keeps other headers' objects up to date.
            content = os.fsencode(text + " ".join(flags).replace(source, ""))
            name = "{}{}.h".format(launcher.PREFIX, hashlib.sha256(content).hexdigest()[:16])
            if not os.path.exists(os.path.join(build, name)):
                tree.write(os.path.join(build, name), text)
            prefixes.update((unit.output, name) for unit in members)
    _remove_stale(build, set(prefixes.values()))
    return prefixes


def _remove_stale(build, used):
    """Delete the precompiled headers that are unused or out of date, and all failure markers."""
    for failed in glob.glob(
        os.path.join(glob.escape(build), launcher.PREFIX + "*" + launcher.FAILED)
    ):
        os.unlink(failed)
    for made in glob.glob(os.path.join(glob.escape(build), launcher.PREFIX + "*.ast")):
        prefix = made[: -len(".ast")]
        listed = os.fsdecode(tree.read(prefix + ".d")).replace("\\\n", " ")
        inputs = [os.path.join(build, path) for path in shlex.split(listed)[1:]]
        if os.path.basename(prefix) not in used or not all(
            os.path.exists(path) and os.stat(path).st_mtime_ns < os.stat(made).st_mtime_ns
            for path in inputs
        ):
            os.unlink(made)


def _remove_regrouped(build, groups):
    """Delete each object whose precompiled header or translation unit has changed."""
    record = os.path.join(build, "prefixes.json")
    before = json.loads(os.fsdecode(tree.read(record))) if os.path.exists(record) else {}
    for output in set(before).union(groups):
        if before.get(output) != groups.get(output):
            tree.remove(os.path.join(build, output))
    tree.write(record, json.dumps(groups))


def _clang():
    """Return a clang command that uses the headers and default C++ standard of the toolchain's g++.

    None of the host's headers are used.
    """
    said = tree.ask(["g++", "-dM", "-E", "-x", "c++", os.devnull])
    standard = STANDARDS[re.search(r"__cplusplus (\d{4})", said).group(1)]
    command = [_program("clang-19"), "--driver-mode=g++", "--no-default-config", "-nostdlibinc"]
    command += ["-std=gnu++" + standard, "-Wno-everything"]
    # Later ABI versions mangle some templates differently from every g++.
    command.append("-fclang-abi-compat=17")
    for folder in lookups.system_folders():
        if "/c++" in folder:
            command += ["-cxx-isystem", folder]
        elif "/lib/gcc/" not in folder:  # The headers there are for g++'s own built-in functions.
            command += ["-idirafter", folder]
    return command


def _program(name):
    return os.path.join(os.environ["LAB_CLANG"], "prefix", "bin", name)
