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
# are left out. xargs exits with 123 if a file does not compile, and some packages ship such files.
compile_bytecode() {
    find "$@" -type d \( -name test -o -name tests -o -name idlelib -o -name lib2to3 \) -prune \
        -o -name '*.py' -print0 |
        xargs -0 -r -n 256 -P "$(nproc)" "$LAB_TOOLCHAIN/bin/python" -I -m compileall -qq \
            >/dev/null 2>&1 || [ $? -eq 123 ]
}

# conda's compilers have only prefixed names, and TVM looks for the short names, such as g++. This
# adds those to the current folder.
link_short_names() {
    for tool in x86_64-conda*-linux-gnu-*; do
        [ -e "${tool#*-linux-gnu-}" ] || ln -s "$tool" "${tool#*-linux-gnu-}"
    done
}
