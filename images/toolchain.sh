# Installs the conda packages in $LAB_INPUT/conda into $LAB_TOOLCHAIN, as listed in
# $LAB_INPUT/order.
{
    echo @EXPLICIT
    while read -r file; do echo "$LAB_INPUT/conda/$file"; done <"$LAB_INPUT/order"
} >explicit.txt
mkdir "$LAB_TOOLCHAIN/conda-meta"
touch "$LAB_TOOLCHAIN/conda-meta/history"
"$LAB_INPUT/micromamba" install --yes --quiet --offline --no-rc \
    --root-prefix "$HOME/mamba" --prefix "$LAB_TOOLCHAIN" --file explicit.txt

# The installed files have new modification times, so their bytecode is stale, and a run cannot
# write new bytecode. Exit status 1 is ignored because some packages ship files that do not compile.
"$LAB_TOOLCHAIN/bin/python" -m compileall -qq -x '/(tests?|idlelib|lib2to3)/' \
    "$LAB_TOOLCHAIN"/lib/python3.*/ >/dev/null 2>&1 || [ $? -eq 1 ]

# conda's compilers have only prefixed names, and TVM looks for the short names, such as g++.
cd "$LAB_TOOLCHAIN/bin"
for tool in x86_64-conda*-linux-gnu-*; do
    [ -e "${tool#*-linux-gnu-}" ] || ln -s "$tool" "${tool#*-linux-gnu-}"
done
[ -e cc ] || ln -s gcc cc
[ -e c++ ] || ln -s g++ c++
gcc -std=gnu11 -O1 -shared -fPIC "$LAB_INPUT/crash.c" -ldl -o ../lib/liblab_crash.so

# TVM expects the CUDA toolkit in the layout of NVIDIA's installer, and conda-forge uses another.
if [ -d ../targets/x86_64-linux ]; then
    mkdir ../cuda-root
    ln -s ../bin ../nvvm ../targets ../cuda-root/
    ln -s ../targets/x86_64-linux/include ../cuda-root/include
    ln -s ../targets/x86_64-linux/lib ../cuda-root/lib64
fi

# With no CUDA driver to load, TVM only generates a kernel's source and never calls the compiler. So
# a run without a GPU gets this stub as its driver.
if [ -e ../lib/stubs/libcuda.so ]; then
    mkdir ../no-driver
    ln -s ../lib/stubs/libcuda.so ../no-driver/libcuda.so.1
fi
