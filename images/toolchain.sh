# Fills $LAB_TOOLCHAIN from the conda packages in $LAB_INPUT/conda, listed in $LAB_INPUT/order.
{
    echo @EXPLICIT
    while read -r file; do echo "$LAB_INPUT/conda/$file"; done <"$LAB_INPUT/order"
} >explicit.txt
mkdir "$LAB_TOOLCHAIN/conda-meta"
touch "$LAB_TOOLCHAIN/conda-meta/history"
"$LAB_INPUT/micromamba" install --yes --quiet --offline --no-rc \
    --root-prefix "$HOME/mamba" --prefix "$LAB_TOOLCHAIN" --file explicit.txt

# The copies have new times, so their bytecode is stale, and a run cannot write any. Some packages
# ship files that do not compile.
"$LAB_TOOLCHAIN/bin/python" -m compileall -qq -x '/(tests?|idlelib|lib2to3)/' \
    "$LAB_TOOLCHAIN"/lib/python3.*/ >/dev/null 2>&1 || [ $? -eq 1 ]

# conda's compilers have only long names, and TVM looks for the short ones.
cd "$LAB_TOOLCHAIN/bin"
for tool in x86_64-conda*-linux-gnu-*; do
    [ -e "${tool#*-linux-gnu-}" ] || ln -s "$tool" "${tool#*-linux-gnu-}"
done
[ -e cc ] || ln -s gcc cc
[ -e c++ ] || ln -s g++ c++
gcc -std=gnu11 -O1 -shared -fPIC "$LAB_INPUT/crash.c" -ldl -o ../lib/liblab_crash.so

# TVM looks for the toolkit where NVIDIA's installer puts things, and conda-forge has its own places.
if [ -d ../targets/x86_64-linux ]; then
    mkdir ../cuda-root
    ln -s ../bin ../nvvm ../targets ../cuda-root/
    ln -s ../targets/x86_64-linux/include ../cuda-root/include
    ln -s ../targets/x86_64-linux/lib ../cuda-root/lib64
fi

# With no driver to load, TVM stops at a kernel's source and never calls the compiler. A run with
# no GPU gets this stand-in.
if [ -e ../lib/stubs/libcuda.so ]; then
    mkdir ../no-driver
    ln -s ../lib/stubs/libcuda.so ../no-driver/libcuda.so.1
fi
