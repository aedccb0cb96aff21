"""ONNX models for tests. The host has no onnx, so an environment turns their text into files."""

from lab.case.model import Case, CaseFile, Pins
from lab.trial import Trial, prepare_trial
from lab.trial.harness import Invocation

HEADER = '<ir_version: 8, opset_import: ["" : 18]>\n'
_WRITE = b"""
import glob, onnx, onnx.parser, onnx.shape_inference
for name in glob.glob("*.onnx.txt"):
    model = onnx.parser.parse_model(open(name).read())
    if not model.graph.output[0].HasField("type"):
        model = onnx.shape_inference.infer_shapes(model)
        del model.graph.value_info[:]
    onnx.save(model, name[:-4])
"""
_READ = b"""
import onnx, onnx.printer
model = onnx.load("model.onnx")
onnx.checker.check_model(model, full_check=True)
print(onnx.printer.to_text(model.graph))
"""
# y = Relu(x).
RELU = bytes.fromhex(
    "08083a330a0c0a0178120179220452656c751201675a0f0a0178120a0a08080112040a"
    "020802620f0a0179120a0a08080112040a02080242040a00100e"
)


def _run(settings, tvm, script, files, collect=()):
    spec = CaseFile(title="models", pins=Pins(tvm=tvm, packages=("onnx", "onnxruntime")))
    case = Case("models", settings.home / "models.py", spec, {"repro.py": script, **files})
    with prepare_trial(Trial(case), settings).harness() as harness:
        run = harness.run(Invocation(["./repro.py"], collect=list(collect)))
    assert run.ending.code == 0, run.output
    return run


def write_model(settings, tvm, path, graph):
    write_models(settings, tvm, path.parent, {path.name: graph})
    return path


def write_models(settings, tvm, folder, graphs):
    """Writes each graph into `folder`, by its file's name. An output may leave out its type."""
    texts = {
        f"{name}.txt": (HEADER * (graph[0] != "<") + graph).encode()
        for name, graph in graphs.items()
    }
    folder.mkdir(exist_ok=True)
    for name, content in _run(settings, tvm, _WRITE, texts, graphs).files.items():
        (folder / name).write_bytes(content)


def checked_text(settings, tvm, path):
    """The graph as text. It fails if the model is not valid."""
    return _run(settings, tvm, _READ, {"model.onnx": path}).output


def chain(count, culprit, position):
    """A graph of `count` nodes with skip connections, `culprit` among them."""
    nodes = []
    for index in range(count):
        last, earlier = f"v{index}", f"v{max(index - 3, 0)}"
        harmless = (f"Sin({last})", f"Add({last}, {earlier})", f"Mul({last}, w)", f"Neg({last})")
        call = f"{culprit}({last})" if index == position else harmless[index % 4]
        nodes.append(f"v{index + 1} = {call}")
    weights = ", ".join(["0.5"] * 12)
    head = f"g (float[3,6,12] v0) => (float[3,6,12] v{count}) <float[12] w = {{{weights}}}>"
    return head + " {\n" + "\n".join(nodes) + "\n}"
