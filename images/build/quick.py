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
    for name in (launcher.REJECTED, "clang.log"):
        tree.remove(os.path.join(helpers, name))
    return {"CMAKE_CXX_COMPILER_LAUNCHER": ";".join(python)}


def plan_headers(units, source, helpers):
    """Group the source files, and write a header to precompile for each large enough group.

    Return one object file from each such group. Building these objects precompiles every header.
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
    _remove_regrouped(build, prefixes)
    plan = {"clang": _clang(), "prefixes": prefixes}
    tree.write(os.path.join(helpers, "quick.json"), json.dumps(plan))
    return sorted({name: output for output, name in sorted(prefixes.items())}.values())


def _remove_stale(build, used):
    """Delete the precompiled headers that are unused or out of date, and all failure markers."""
    for failed in glob.glob(os.path.join(glob.escape(build), launcher.PREFIX + "*.failed")):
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


def _remove_regrouped(build, prefixes):
    """Delete each object whose precompiled header has changed, since it may compile differently."""
    record = os.path.join(build, "prefixes.json")
    before = json.loads(os.fsdecode(tree.read(record))) if os.path.exists(record) else {}
    for output, _ in set(before.items()) ^ set(prefixes.items()):
        tree.remove(os.path.join(build, output))
    tree.write(record, json.dumps(prefixes))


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
