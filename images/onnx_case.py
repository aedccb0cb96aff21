"""Compile model.onnx with TVM, run it, and compare its outputs with a reference.

The inputs come from inputs.npz, or else each test_data_set_*, or else a seeded random generator.
The reference is a test data set's own outputs, or else onnxruntime's.
options.json may give `dims`, `rtol`, `atol` and `frontend`. LAB_DEVICE=gpu compiles for CUDA.
"""

from lab_onnx.check import main

main()
