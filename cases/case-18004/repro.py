"""Run the report's model with onnxruntime, and then with TVM's virtual machine."""

import pickle
from pathlib import Path

import onnx
import onnxruntime
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

feeds = pickle.loads(Path("inputs.pkl").read_bytes())
print(onnxruntime.InferenceSession("a1783.onnx").run(None, feeds), flush=True)

module = from_onnx(onnx.load("a1783.onnx"), keep_params_in_input=True)
for lower in (relax.transform.DecomposeOpsForInference(), relax.transform.LegalizeOps()):
    module = lower(module)
module, weights = relax.frontend.detach_params(module)

names = [x.name_hint if hasattr(x, "name_hint") else x.name for x in module["main"].params]
arguments = [feeds[name] for name in names if name in feeds] + weights.get("main", [])
with tvm.transform.PassContext(opt_level=3):
    machine = relax.VirtualMachine(relax.build(module, "llvm"), tvm.cpu())
machine.set_input("main", *arguments)
machine.invoke_stateful("main")
