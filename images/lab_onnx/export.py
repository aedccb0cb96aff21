"""Generate a short script for `lab export` that runs this model on this TVM as lab does.

Usage: python -m lab_onnx.export REQUEST, in a model's case folder. REQUEST is JSON: `stage`
(where to stop: import, compile, run or compare), `inline` (embed a small model in the script),
`example` and `output` (the indexes of the input set and of the output to compare), and `target`.
This writes standalone.py, and data.npz if the script needs stored arrays.
"""

import json
import sys
import zlib

import numpy as np
import onnx

from lab_onnx import noise
from lab_onnx.compare import differences, scalar_tolerances
from lab_onnx.compiler import frontend_of
from lab_onnx.inputs import FLOAT_RANGES, fed_inputs, load_model, option
from lab_onnx.reference import examples

DATA = "data.npz"
MAX_TEXT = 2500
MAX_VALUES = 64
STAGES = ("import", "compile", "run", "compare")


def model_lines(model, inline):
    """Return the lines that define `model`: ONNX text if `inline` and small, else a file load."""
    try:
        from onnx import parser, printer

        text = printer.to_text(model) if inline and model.ByteSize() < 4 * MAX_TEXT else ""
        if 0 < len(text) < MAX_TEXT and '"""' not in text and "\\" not in text:
            header, _, graph = text.partition(">\n")
            header = " ".join(header.split()).replace("< ", "<") + ">"
            lines = [header] + [line.rstrip() for line in graph.strip().splitlines()]
            onnx.checker.check_model(parser.parse_model("\n".join(lines)))
            return ['model = onnx.parser.parse_model("""'] + lines + ['""")']
    except Exception:
        pass  # An old onnx has no text form, and not every model has one.
    lines = ['model = onnx.load("model.onnx")']
    if option("dims"):
        lines += [
            "sizes = " + json.dumps(option("dims")),
            "for value in model.graph.input:",
            "    for dim in value.type.tensor_type.shape.dim:",
            "        if dim.dim_param in sizes:",
            "            dim.dim_value = sizes[dim.dim_param]",
        ]
    return lines


def expression(name, array, stored):
    """Return a Python expression that recreates `array` exactly.

    The expression uses a seeded random generator or literal values if it can. Otherwise the array
    is added to `stored`, and the expression loads it from data.npz.
    """
    dtype, shape = json.dumps(array.dtype.name), list(array.shape)
    seeded = "np.random.RandomState({})".format(zlib.crc32(name.encode()))
    forms = [
        "{}.standard_normal({}).astype({})".format(seeded, shape, dtype),
        "np.full({}, {!s}, {})".format(shape, array.flat[0] if array.size else 0, dtype),
    ]
    if array.size <= MAX_VALUES:
        values = json.dumps(array.astype(str).tolist()).replace('"', "")
        forms.append("np.array({}, {})".format(values, dtype))
    for low, high in FLOAT_RANGES:
        forms.append("{}.uniform({}, {}, {}).astype({})".format(seeded, low, high, shape, dtype))
    forms.append("{}.randint(1, 4, {}).astype({})".format(seeded, shape, dtype))
    for form in forms:
        try:
            made = eval(form, {"np": np})
        except (NameError, TypeError, ValueError):
            continue
        if isinstance(made, np.ndarray) and (made.shape, made.tobytes()) == (
            array.shape,
            array.tobytes(),
        ):
            return form
    key = "array_{}".format(len(stored))
    stored[key] = array
    return 'np.load("{}")["{}"]'.format(DATA, key)


def tvm_lines(target):
    """Return the front end's import line, and the code to import, compile and run the model."""
    import tvm

    device = "tvm.cuda(0)" if target == "cuda" else "tvm.cpu(0)"
    if frontend_of(tvm) == "relay":
        device = device if hasattr(tvm, "cuda") else device.replace("cuda", "gpu")
        return "from tvm import relay", [
            "mod, params = relay.frontend.from_onnx(model, {x: inputs[x].shape for x in inputs})",
            'run = relay.create_executor("vm", mod, {}, "{}").evaluate()'.format(device, target),
            "result = run(**dict(params, **inputs))",
        ]
    build = "tvm.compile" if hasattr(tvm, "compile") else "tvm.relax.build"
    tensor = "tvm.runtime.tensor" if hasattr(tvm.runtime, "tensor") else "tvm.nd.array"
    return "from tvm.relax.frontend.onnx import from_onnx", [
        "mod = from_onnx(model)",
        "mod = tvm.relax.transform.DecomposeOpsForInference()(mod)\n"
        'vm = tvm.relax.VirtualMachine({}(mod, target="{}"), {})'.format(build, target, device),
        'result = vm["main"](*[{}(x, {}) for x in inputs.values()])'.format(tensor, device),
    ]


def reference_lines(model, inputs, index, expected, spread):
    """Return the lines that compute the expected output with onnxruntime.

    They use onnxruntime's default options, unless its graph optimisations change the result.
    """
    import onnxruntime

    line = "expected = ort.InferenceSession(model.SerializeToString(){}).run(None, inputs)[{}]"
    try:
        copies = {name: array.copy() for name, array in inputs.items()}  # It may overwrite them.
        plain = onnxruntime.InferenceSession(model.SerializeToString()).run(None, copies)[index]
        if not differences([plain], [expected], [spread])[0].kind:
            return [line.format("", index)]
    except Exception:
        pass
    return [
        "options = ort.SessionOptions()",
        "options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL",
        line.format(', options, ["CPUExecutionProvider"]', index),
    ]


def compare_lines(model, example, index, stored, relay):
    """Return the lines that compare TVM's output number `index` with the expected array."""
    inputs, outputs = example.inputs, example.outputs
    expected, spread = outputs[index], noise.of_model(model, example, noise.MANY_SAMPLES)[index]
    if example.stored:
        lines = ["expected = " + expression("", expected, stored)]
    else:
        lines = reference_lines(model, inputs, index, expected, spread)
    value = "result[{}]".format(index) if len(outputs) > 1 else "result"
    if expected.dtype == "int64" and expected.ndim == 1 and not relay:  # It may be a shape.
        value = '{0}.numpy() if hasattr({0}, "numpy") else np.array(list({0}))'.format(value)
    else:
        value += ".asnumpy()" if relay else ".numpy()"
    allowed = scalar_tolerances(expected, spread, example.stored)
    check = "np.testing.assert_allclose" if allowed else "np.testing.assert_array_equal"
    check += "(actual, expected" + (
        ", rtol={:.3g}, atol={:.3g}".format(*allowed) if allowed else ""
    )
    lines.append("actual = " + value)
    if int(np.__version__.split(".")[0]) >= 2:
        return lines + [check + ", strict=True)"]
    same = "np.testing.assert_equal((actual.shape, actual.dtype), (expected.shape, expected.dtype))"
    return lines + [same, check + ")"]


def main(request):
    model, stored, depth = load_model(), {}, STAGES.index(request["stage"])
    front_end, stages = tvm_lines(request["target"])
    relay = "relay" in front_end
    parts = [model_lines(model, request["inline"]), stages[: depth + 1]]
    if depth > 1 or relay:
        example = examples(model)[request["example"]]
        inputs = example.inputs
        names = [value.name for value in fed_inputs(model)]
        pairs = ((json.dumps(name), expression(name, inputs[name], stored)) for name in names)
        items = ["{}: {}".format(*pair) for pair in pairs]
        listed = "".join("\n    {},".format(item) for item in items) + "\n"
        parts[0].append("inputs = {" + (listed if items[1:] else "".join(items)) + "}")
    if depth > 2:
        parts.append(compare_lines(model, example, request["output"], stored, relay))
    body = "\n\n".join("\n".join(part) for part in parts)
    imports = (
        ("np.", "import numpy as np"),
        ("onnx.load", "import onnx"),
        ("onnx.parser", "import onnx.parser"),
        ("ort.Inference", "import onnxruntime as ort"),
        ("tvm.", "import tvm"),
    )
    head = [line for sign, line in imports if sign in body] + [front_end]
    with open("standalone.py", "w", encoding="utf-8") as file:
        file.write("\n".join(head) + "\n\n" + body + "\n")
    if stored:
        np.savez_compressed(DATA, **stored)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
