"""Compile one file of a quick build, given its g++ command. Runs on Python 3.5 and later.

The launcher tries clang with the folder's precompiled header, then clang without it, and then g++
as in a release build. A file that is part of a larger translation unit is left to that unit (see
unity.py). ccache sees only `-include` of a plain header. On a cache miss, ccache runs
this script again as its compiler, and only then is the header precompiled.
"""

import fcntl
import json
import os
import subprocess
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
PREFIX = "lab-prefix-"
UNIT = "lab-unit-"
FAILED = ".failed"  # the suffix of a marker beside a header or a unit that did not compile
BY_GCC = ".by-gcc"  # the suffix of a marker file beside each object that g++ compiled
REJECTED = "rejected"  # a marker file in HERE, written when g++ also fails on a file


def shared_flags(arguments):
    """Return a compiler's arguments without those that name the input file and the outputs."""
    flags, words = [], iter(arguments)
    for word in words:
        if word in ("-o", "-MT", "-MF"):
            next(words)
        elif word not in ("-c", "-MD"):
            flags.append(word)
    return flags[:-1]


def launch(plan, command):
    """Compile one file with clang, falling back to g++, and return the exit status."""
    output = command[command.index("-o") + 1]
    prefix = plan["prefixes"].get(output)
    if os.path.exists(output + BY_GCC):
        os.unlink(output + BY_GCC)
    with_prefix = ["-include", prefix] if prefix else []
    if output in plan["units"]:
        unit, first = plan["units"][output]
        return compile_unit(unit, with_prefix + command[1:]) if first else leave_empty(command)
    for more in ([with_prefix] if prefix else []) + [[]]:
        done = cached_clang(more + command[1:])
        if done.returncode == 0:
            return 0
        print("lab: clang {} refused {}".format("with a prefix" if more else "alone", output))
        with open(os.path.join(HERE, "clang.log"), "ab") as log:
            log.write(done.stderr[:2000])
    sys.stdout.flush()
    status = subprocess.call(["ccache"] + command)
    open(os.path.join(HERE, REJECTED) if status else output + BY_GCC, "w").close()
    return status


def cached_clang(arguments):
    """Run clang through ccache with g++'s arguments, but with no optimisation."""
    return subprocess.run(
        ["ccache", os.path.join(HERE, "clang++")]
        + [x for x in arguments if not x.startswith("-O")],
        # Depend mode stops ccache from preprocessing the file first.
        env=dict(os.environ, CCACHE_DEPEND="1"),
        stderr=subprocess.PIPE,
    )


def compile_unit(unit, arguments):
    """Compile `unit` in place of the source file that ends `arguments`, and keep any errors."""
    done = cached_clang(["-ferror-limit=200"] + arguments[:-1] + [unit])
    if done.returncode:
        print("lab: the files of {} clash, and will be split".format(unit))
        with open(unit + FAILED, "wb") as log:
            log.write(done.stderr)
    return done.returncode


def leave_empty(command):
    """Write an object with no code, and its list of dependencies, in place of a compile."""
    output = command[command.index("-o") + 1]
    with open(os.path.join(HERE, "empty.o"), "rb") as empty, open(output, "wb") as file:
        file.write(empty.read())
    with open(command[command.index("-MF") + 1], "w") as file:
        file.write("{}:\n".format(output.replace(" ", "\\ ")))
    return 0


def run_clang(plan, arguments):
    """Run clang for ccache, using the precompiled form of any prefix header in `arguments`."""
    prefix = next((word for word in arguments if os.path.basename(word).startswith(PREFIX)), None)
    if prefix:
        at = arguments.index(prefix)
        del arguments[at - 1 : at + 1]
        if not precompile(plan["clang"] + shared_flags(arguments), prefix):
            return 1
        arguments = ["-include-pch", prefix + ".ast"] + arguments
    return os.execv(plan["clang"][0], plan["clang"] + arguments)


def precompile(command, prefix):
    """Precompile the header `prefix` unless that was already tried, and return whether it worked.

    The output ends in .ast, because ccache would find and hash a .pch or .gch file.
    """
    with open(prefix) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not any(os.path.exists(prefix + ending) for ending in (".ast", FAILED)):
            command += ["-fpch-instantiate-templates", "-MD", "-MF", prefix + ".d"]
            if subprocess.call(command + ["-x", "c++-header", prefix, "-o", prefix + ".ast"]):
                open(prefix + FAILED, "w").close()
    return os.path.exists(prefix + ".ast")


def main():
    with open(os.path.join(HERE, "quick.json")) as file:
        plan = json.load(file)
    if sys.argv[1] == "--clang":
        return run_clang(plan, sys.argv[2:])
    return launch(plan, sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
