"""Compile a torch model for the CPU, in a process that loaded TVM before torch."""

import tvm
from tvm import relay

import torch

shape = (1, 3, 224, 224)
network = torch.nn.Sequential(torch.nn.Conv2d(3, 3, 3, padding=1), torch.nn.BatchNorm2d(3))
traced = torch.jit.trace(network.eval(), torch.rand(shape))
module, weights = relay.frontend.from_pytorch(traced, [("image", shape)])

print("compiling with LLVM", flush=True)
with tvm.transform.PassContext(opt_level=3):
    relay.build(module, "llvm", params=weights)
