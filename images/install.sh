# Shell functions for the scripts that fill layers.

# install_conda PREFIX [FLAG...]: installs the packages in $LAB_INPUT/conda, as $LAB_INPUT/order
# lists them.
install_conda() {
    prefix=$1
    shift
    {
        echo @EXPLICIT
        while read -r file; do echo "$LAB_INPUT/conda/$file"; done <"$LAB_INPUT/order"
    } >explicit.txt
    mkdir -p "$prefix/conda-meta"
    touch "$prefix/conda-meta/history"
    "$LAB_INPUT/micromamba" install --yes --quiet --offline --no-rc "$@" \
        --root-prefix "$TMPDIR/mamba" --prefix "$prefix" --file explicit.txt
}

# compile_bytecode FOLDER...: a run cannot write bytecode, so it is written here. Packages' own tests
# are left out, and so is any file that does not compile.
compile_bytecode() {
    "$LAB_TOOLCHAIN/bin/python" -I -W ignore - "$@" <<'END'
import compileall, functools, multiprocessing, os, sys
paths = []
for top in set(map(os.path.realpath, sys.argv[1:])):
    for folder, folders, files in os.walk(top):
        folders[:] = set(folders) - {"test", "tests", "idlelib", "lib2to3"}
        paths += [os.path.join(folder, name) for name in files if name.endswith(".py")]
compile_file = functools.partial(compileall.compile_file, quiet=2)
workers = min(len(os.sched_getaffinity(0)), len(paths) // 200)
each = multiprocessing.get_context("fork").Pool(workers).map if workers > 1 else map
list(each(compile_file, paths))
END
}

# conda's compilers have only prefixed names, and TVM looks for the short names, such as g++. This
# adds those to the current folder.
link_short_names() {
    for tool in x86_64-conda*-linux-gnu-*; do
        [ -e "${tool#*-linux-gnu-}" ] || ln -s "$tool" "${tool#*-linux-gnu-}"
    done
    [ -e cc ] || [ ! -e gcc ] || ln -s gcc cc
    [ -e c++ ] || [ ! -e g++ ] || ln -s g++ c++
}
