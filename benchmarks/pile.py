"""How well lab groups a pile of models that hide real bugs of TVM among harmless nodes.

    python -m benchmarks.pile [COUNT [SEED [TVM]]]

Each model has one node with a bug that the wheel of 0.27.0 has, at a seeded size, with up to three
harmless nodes before it and after it. A group is mixed if its models hide different bugs.
"""

import collections
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from lab import load_settings
from tests.support.onnx_models import write_models

# Each bug's nodes, which make `b` from `a`, a float[1,2,N,N].
BUGS = {
    "ConvTranspose, output_shape": "w = Constant<value = float[2,1,3,3] {{{ones}}}>() "
    "b = ConvTranspose<strides = [3, 2], output_shape = [{tall}, {wide}]>(a, w)",
    "Resize, antialias": "s = Constant<value = float[4] {{1, 1, 0.5, 0.5}}>() "
    'b = Resize<mode = "linear", antialias = 1>(a, , s)',
    "Resize, cubic": "s = Constant<value = float[4] {{1, 1, 1.65, 1.65}}>() "
    'b = Resize<mode = "cubic", cubic_coeff_a = -0.5, exclude_outside = 1>(a, , s)',
    "IsInf": "z = Sub(a, a) d = Div(a, z) i = IsInf<detect_positive = 0>(d) b = Cast<to = 1>(i)",
    "Dropout's mask": "d, m = Dropout(a) b = Where(m, d, a)",
    "LayerNormalization's mean": "w = Constant<value = float[{n}] {{{row}}}>() "
    "l, b = LayerNormalization(a, w)",
    "BatchNormalization, training": "w = Constant<value = float[2] {{1, 2}}>() "
    "c = Constant<value = float[2] {{0, 1}}>() s = Constant<value = float[2] {{2, 1}}>() "
    "b, m, v = BatchNormalization<training_mode = 1>(a, w, w, c, s)",
    "RoiAlign, max": "r = Constant<value = float[1,4] {{0.3, 0.3, 3.6, 3.6}}>() "
    "i = Constant<value = int64[1] {{0}}>() "
    'b = RoiAlign<mode = "max", output_height = 2, output_width = 2, sampling_ratio = 2>(a, r, i)',
    "Pow of integers": "i = Cast<to = 6>(a) e = Constant<value = int32 {{5}}>() "
    "m = Abs(i) k = Min(m, e) p = Pow(i, k) b = Cast<to = 1>(p)",
    "Det": "b = Det(a)",
    "Min with NaN": "z = Sub(a, a) d = Div(z, z) m = Min(d, a) i = IsNaN(m) b = Cast<to = 1>(i)",
    "Sign with NaN": "z = Sub(a, a) d = Div(z, z) m = Sign(d) i = IsNaN(m) b = Cast<to = 1>(i)",
}
HARMLESS = ("Neg({0})", "Sin({0})", "Tanh({0})", "Add({0}, {0})", "Mul({0}, half)", "Softsign({0})")


def graph(bug, chance):
    def harmless(first, last):
        names = [first, *(f"{last}{at}" for at in range(chance.randrange(4)))]
        calls = [chance.choice(HARMLESS).format(name) for name in names[:-1]]
        calls.append(f"Identity({names[-1]})")
        return " ".join(f"{x} = {call}" for x, call in zip([*names[1:], last], calls, strict=True))

    n = chance.randrange(6, 12, 2)
    sizes = {"n": n, "tall": 3 * n + 1, "wide": 2 * n + 2}
    nodes = BUGS[bug].format(ones=", ".join("1" * 18), row=", ".join("1" * n), **sizes)
    head = f"g (float[1,2,{n},{n}] x) => (y) <float half = {{0.5}}>"
    return f"{head} {{ {harmless('x', 'a')} {nodes} {harmless('b', 'y')} }}"


def main(count=100, seed=0, tvm="0.27.0"):
    chance, names = random.Random(int(seed)), list(BUGS)
    bug_of = {f"{at:03}.onnx": names[at % len(names)] for at in range(int(count))}
    with tempfile.TemporaryDirectory() as folder:
        graphs = {name: graph(bug, chance) for name, bug in bug_of.items()}
        write_models(load_settings(), tvm, Path(folder), graphs)
        command = [sys.executable, "-m", "lab", "run", folder, "--tvm", tvm, "--json"]
        results = json.loads(subprocess.run(command, capture_output=True).stdout)
    groups = collections.defaultdict(collections.Counter)
    for result in results:
        groups[result.get("cause")][bug_of[result["case"]]] += 1
    print("Did not fail:", dict(groups.pop(None, {})))
    for cause, bugs in sorted(groups.items()):
        print(dict(bugs), cause)
    seen = len({bug for bugs in groups.values() for bug in bugs})
    mixed = sum(len(bugs) > 1 for bugs in groups.values())
    print(f"{len(groups)} groups for {seen} bugs: {len(groups) / seen:.2f} each, {mixed} mixed")


if __name__ == "__main__":
    main(*sys.argv[1:])
