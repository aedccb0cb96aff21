"""Load TVM, then torch, and exit."""

import tvm
import torch

print("loaded", tvm.__version__, torch.__version__, flush=True)
