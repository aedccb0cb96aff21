"""Keep the host's files out of a build, since no cache key covers them. Runs on Python 3.5."""

import os
import shutil

import tree

TOOLCHAIN = os.environ["LAB_TOOLCHAIN"]
# The only system programs that a build may use: those that a shell script such as `configure`
# relies on.
UTILITIES = """
    [ arch awk base64 basename bash cat chmod cksum cmp comm cp cut date dd diff dirname du echo
    egrep env expand expr false fgrep find fold getconf grep gzip head hostname id install join
    ln ls md5sum mkdir mkfifo mktemp mv nl nproc od paste printenv printf pwd readlink realpath rm
    rmdir sed seq sh sha256sum sleep sort split stat tail tar tee test timeout touch tr true
    tsort uname uniq wc which xargs yes
""".split()  # noqa: SIM905
# A stub for git. TVM's build asks git for a version, and handles this error but not a missing git.
GIT = '#!/bin/sh\necho "fatal: not a git repository" >&2\nexit 128\n'


def limit_programs(helpers):
    """Restrict PATH to the toolchain and basic utilities, and pkg-config to the toolchain."""
    folder = os.path.join(helpers, "bin")
    tree.remove(folder)
    tree.write(os.path.join(folder, "git"), GIT, 0o755)
    for name in UTILITIES:
        found = shutil.which(name, path="/usr/bin:/bin")
        if found:
            os.symlink(found, os.path.join(folder, name))
    os.environ["PATH"] = "{}/bin:{}".format(TOOLCHAIN, folder)
    os.environ["PKG_CONFIG_LIBDIR"] = "{0}/lib/pkgconfig:{0}/share/pkgconfig".format(TOOLCHAIN)


def cmake_options(work):
    """Return the options that confine CMake's searches to `work`, the toolchain and its sysroot.

    CMake then looks for /usr/include under each of these roots, and never at the host's own.
    """
    sysroot = tree.ask(["g++", "-print-sysroot"]).strip()
    chosen = {"CMAKE_FIND_ROOT_PATH": ";".join([work, TOOLCHAIN, os.path.normpath(sysroot)])}
    for kind in ("PROGRAM", "LIBRARY", "INCLUDE", "PACKAGE"):
        chosen["CMAKE_FIND_ROOT_PATH_MODE_" + kind] = "ONLY"
    return chosen


def foreign(paths, work):
    """Return the paths that belong to the host, among the `paths` that the compiler read.

    This check is needed because a source file can include any absolute path.
    """
    roots = (work, TOOLCHAIN, os.environ.get("LAB_CLANG", work))
    own = tuple(form(root) + "/" for root in roots for form in (os.path.abspath, os.path.realpath))
    # In the local runtime, a ccache hit can list the paths of another layer with the same key.
    layers = os.path.dirname(TOOLCHAIN) + "/"
    return sorted(path for path in paths if not path.startswith(own + (layers,)))
