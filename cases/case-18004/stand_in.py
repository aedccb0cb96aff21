"""A stand-in for the reporter's lost files: make a model and its inputs, and run the case's script.

ONNX lets Gather count rows from the end. The table is so large that the memory before it, where a
negative row lies, belongs to nobody.
"""

import pickle
import runpy
from pathlib import Path

import numpy as np
import onnx

ROWS, COLUMNS = 600, 65536
model = onnx.parser.parse_model(f"""
    <ir_version: 9, opset_import: ["" : 18]>
    lookup (float[{ROWS}, {COLUMNS}] table, int64[2] rows) => (float[2, {COLUMNS}] found) {{
        found = Gather(table, rows)
    }}
""")
onnx.save(model, "a1783.onnx")
inputs = {"table": np.zeros((ROWS, COLUMNS), np.float32), "rows": np.array([1, -ROWS])}
Path("inputs.pkl").write_bytes(pickle.dumps(inputs))
del inputs

runpy.run_path("repro.py", run_name="__main__")
