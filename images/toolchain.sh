# Fills the toolchain's layer. The functions are those of install.sh.
install_conda "$LAB_TOOLCHAIN"

# The installed files have new modification times, so their bytecode is stale.
compile_bytecode "$LAB_TOOLCHAIN"/lib/python3.*

cd "$LAB_TOOLCHAIN/bin"
link_short_names
# The handler's symbols come from Python and from the C library that Python has loaded.
./as "$LAB_INPUT/crash.s" -o "$TMPDIR/crash.o"
./ld -shared --eh-frame-hdr -z now "$TMPDIR/crash.o" -o ../lib/liblab_crash.so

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
