"""What lab itself costs: a warm run against plain `docker run`, `--help`, and lab's own memory.

    python benchmarks/overhead.py [ROUNDS]

It needs the `docker` command, and uses your LAB_HOME. The sides take turns, and `docker run` gets
the image that `lab build` makes of the same environment.
"""

import json
import operator
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lab import state

LAB = [sys.executable, "-m", "lab"]
CASE, SECOND = "case-20117", "case-20217"
LOCAL = "lab run --runtime local"
# As lab exits it prints its own peak, in which no child of it is counted.
MEASURED = (
    "import atexit, resource, sys; from lab.cli.app import main; "
    "atexit.register(lambda: print(resource.getrusage(0).ru_maxrss, file=sys.stderr)); main()"
)


def timed(command: list[str], stdin: bytes = b"") -> tuple[float, bytes]:
    started = time.perf_counter()
    done = subprocess.run(command, input=stdin, capture_output=True)
    return time.perf_counter() - started, done.stdout + done.stderr


def compare(title: str, target: list[str], script: Path, ending: bytes, rounds: int) -> None:
    for runtime in ("--runtime=docker", "--runtime=local"):
        subprocess.run([*LAB, "run", *target, runtime], stdout=subprocess.PIPE, check=True)
    built = subprocess.run([*LAB, "build", *target, "--json"], stdout=subprocess.PIPE, check=True)
    image = json.loads(built.stdout)["image"]
    plain = ["docker", "run", "--rm", "--interactive"]
    # Lab sets up no network, so the last of these is the harder one to match.
    sides = {
        "lab run": [*LAB, "run", *target],
        LOCAL: [*LAB, "run", *target, "--runtime=local"],
        "docker run": [*plain, image, "python", "-"],
        "docker run --network=none": [*plain, "--network=none", image, "python", "-"],
    }
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, command in sides.items():
            took, printed = timed(command, script.read_bytes())
            assert ending in printed, printed
            seconds[name].append(took)
    print(title)
    for name, times in seconds.items():
        extra, local = (
            statistics.median(map(operator.sub, seconds[x], times)) for x in ("lab run", LOCAL)
        )
        adds = "" if name.startswith("lab") else f", lab adds {extra:.2f} s, or {local:.2f} locally"
        print(f"  {name:<26}{statistics.median(times):.2f} s{adds}")


def peak_megabytes(*args: str, **variables: str) -> tuple[float, list[str]]:
    command = [sys.executable, "-c", MEASURED, "run", *args]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | variables, check=True
    )
    *steps, kilobytes = done.stderr.splitlines()
    return int(kilobytes) / 1024, steps


def main(rounds: int) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed lab has its bytecode.
    compare(CASE, [CASE], state.bundled("cases") / CASE / "repro.py", b"TypeError", rounds)
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "empty.py")
        script.write_text("print('passed')\n")
        pins = ["--tvm=0.26.0", "--with=onnx", "--with=onnxruntime"]
        compare("a one-line script", [str(script), *pins], script, b"passed", rounds)
        warm, steps = peak_megabytes(SECOND)
        work = [
            step for step in steps if step.startswith(("Resolving", "Downloading", "Installing"))
        ]
        print(
            f"{SECOND}, which shares its pins: {len(work)} steps that resolve, download or install"
        )
        helping = statistics.median(timed([*LAB, "--help"])[0] for _ in range(rounds))
        print(f"lab --help: {helping:.2f} s")
        fresh = {"LAB_HOME": f"{folder}/state", "LAB_IMAGE_PREFIX": f"tvm-lab-bench{os.getpid()}"}
        cold, _ = peak_megabytes(CASE, **fresh)
        print(f"lab's own peak memory: {warm:.0f} MB warm, {cold:.0f} MB cold")
        subprocess.run([*LAB, "prune", "--budget=0"], env=os.environ | fresh, capture_output=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 15)
