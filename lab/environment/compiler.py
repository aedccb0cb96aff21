"""Keep g++ out of a wheel's toolchain until a script calls it.

The compiler is three quarters of a toolchain, and few scripts use it. In its place the toolchain
has images/want_compiler.sh, under each of its names. The compiler itself is a layer that all
toolchains with the same packages of it share.
"""

import re
from dataclasses import replace
from functools import partial

from lab import state
from lab.case.lock import Artifact, Lock
from lab.environment import stack
from lab.runtime.protocol import Base, Files, Layer
from lab.settings import Settings

_COMPILER_ONLY = re.compile(
    r"(g(cc|xx)_impl|lib(gcc|stdcxx)-devel|sysroot|kernel-headers)_linux-64"
)
# What the compiler runs on and links against. Scripts can load these too, so both layers have them.
_COMPILER_NEEDS = re.compile(
    r"(binutils|ld)_impl_linux-64|lib(gcc|stdcxx)(-ng)?|lib(gomp|sanitizer|zlib)|zstd"
    r"|_openmp_mutex|llvm-openmp"
)
# The linker is among them, since it takes the C library from the compiler's packages.
_PROGRAMS = "c++ c89 c99 cc cpp g++ gcc gcc-ar gcc-nm gcc-ranlib gcov gcov-dump gcov-tool ld ld.bfd"
_STAND_INS = f"""\
cd "$LAB_TOOLCHAIN/bin"
linker=$(readlink ld)
for name in {_PROGRAMS}; do
    rm -f "${{linker%ld}}$name"
    install "$LAB_INPUT/want_compiler.sh" "${{linker%ld}}$name"
done
link_short_names
printf '*link:\\n+ %%{{!static:-rpath %s/lib}}\\n\\n' "$LAB_TOOLCHAIN" >../lib/lab.specs
"""
# As if it were installed in the toolchain, g++ links against the toolchain's libraries, and its
# programs find them when they run. It looks for lab.specs on LIBRARY_PATH. A compiler that lacks a
# package must fail here, where that is an error, and not in a script, where it would be a verdict.
_COMPILER = """\
install_conda "$LAB_COMPILER"
cd "$LAB_COMPILER/bin"
link_short_names
for specs in ../lib/gcc/*/*/specs; do
    if [ -f "$specs" ]; then printf '\\n%%include_noerr <lab.specs>\\n' >>"$specs"; fi
done
echo '#include <string>' | ./g++ -xc++ -shared -fPIC - -o "$TMPDIR/works.so"
"""


def can_defer(lock: Lock) -> bool:
    """Return whether the toolchain works without the compiler's files.

    A package that the case asks for, such as clang or nvcc, may read them without calling g++.
    """
    names = (re.split(r"[^\w.+-]", spec)[0] for spec in lock.request.conda)
    return all(map(_COMPILER_ONLY.fullmatch, names))


def toolchain_without_compiler(settings: Settings, base: Base, lock: Lock) -> Layer:
    kept = tuple(file for file in lock.toolchain if not _COMPILER_ONLY.fullmatch(file.name))
    layer = stack.toolchain_layer(settings, base, lock.replace(toolchain=kept))
    stand_in = state.bundled("images") / "want_compiler.sh"

    def inputs() -> Files:
        return {**layer.inputs(), stand_in.name: stand_in}

    identity = state.digest(layer.identity, _STAND_INS, stand_in.read_text())
    return replace(layer, script=layer.script + _STAND_INS, identity=identity, inputs=inputs)


def compiler_layer(settings: Settings, parent: Layer, lock: Lock) -> Layer:
    def is_part(file: Artifact) -> bool:
        return any(names.fullmatch(file.name) for names in (_COMPILER_ONLY, _COMPILER_NEEDS))

    files, title = list(filter(is_part, lock.toolchain)), f"g++ {lock.compiler}"
    return Layer(
        "compiler",
        parent,
        stack.with_functions(_COMPILER),
        stack.hashes(files),
        partial(stack.conda_inputs, settings, files, title),
        title,
        env={"LIBRARY_PATH": "$LAB_TOOLCHAIN/lib"},
        mounted=True,
        shared="any",
    )
