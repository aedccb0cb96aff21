"""What new environments cost, beside `uv run` and beside another release of lab.

    python -m benchmarks.environments OTHER_LAB time|disk [RUNTIME]

OTHER_LAB is the `lab` program of the other release. Each lab starts from an empty LAB_HOME and with
no image but the base. `time` needs a quiet machine. `disk` makes twenty environments of twenty
dates on three releases.
"""

import datetime
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import uv

from lab import state

CASE = "case-20117"
SMALL_WHEELS = ("six", "iniconfig", "toml", "mdurl", "pluggy", "zipp")
BISECT = ("bisect", CASE, "--good", "0.27.0", "--bad", "0.26.0")
RELEASES = ("0.25.0", "0.26.0", "0.27.0")


@contextmanager
def new_lab(program, runtime):
    """Yields a function that runs a command, and returns its time and its JSON."""
    prefix = f"labbench-{uuid.uuid4().hex[:8]}"
    # Where no registry answers, lab has made this base image itself.
    bases = ("tvm-lab/base:debian-12", f"{prefix}/base:debian-12")
    subprocess.run(["docker", "tag", *bases], capture_output=True)
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {"LAB_HOME": home, "LAB_IMAGE_PREFIX": prefix, "LAB_RUNTIME": runtime}
        env.pop("PYTHONPATH", None)

        def lab(*arguments):
            started = time.monotonic()
            command = [*program, *map(str, arguments), "--json"]
            done = subprocess.run(command, env=env, capture_output=True, cwd=home)
            assert done.returncode == 0, done.stdout + done.stderr
            return time.monotonic() - started, json.loads(done.stdout)

        yield lab
        lab("prune", "--budget=0")
    subprocess.run(["docker", "rmi", bases[1]], capture_output=True)


def with_uv(packages, cache):
    pins = [f"--with={name}=={version}" for name, version in packages.items()]
    script = state.bundled("cases") / CASE / "repro.py"
    command = [uv.find_uv_bin(), "run", "--no-project", "--system-certs", "--python=3.11"]
    started = time.monotonic()
    done = subprocess.run(
        [*command, f"--cache-dir={cache}", *pins, script], capture_output=True, cwd="/"
    )
    assert b"TypeError" in done.stderr, done.stderr
    return time.monotonic() - started


def beside_uv(lab):
    """The medians of the two sides. The first round only fills uv's cache.

    The cache is new, since uv also keeps whole environments, and an earlier benchmark made these.
    """
    rounds = []
    with tempfile.TemporaryDirectory() as cache:
        for name in SMALL_WHEELS:
            seconds, result = lab("run", CASE, "--with", name)
            rounds.append((seconds, with_uv(result["environment"]["packages"], cache)))
    return map(statistics.median, zip(*rounds[1:], strict=True))


def times(lab, is_ours):
    figures = {"cold run": lab("run", CASE)[0]}
    figures |= {"first bisect": lab(*BISECT)[0], "second bisect": lab(*BISECT)[0]}
    if is_ours:
        ours, theirs = beside_uv(lab)
        print(f"one more wheel: {ours:.1f} s, and {theirs:.1f} s for uv run: {ours / theirs:.2f}")
    return figures


def disk(lab, _):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "repro.py").write_text("print('ready')\n")
        for number in range(20):
            day = datetime.date(2026, 7, 1) + datetime.timedelta(9 * number)
            pins = (
                f'tvm = "{RELEASES[number % 3]}"\ndate = {day}\npackages = ["onnx", "onnxruntime"]'
            )
            Path(folder, "case.toml").write_text(f'title = "Case"\n[pins]\n{pins}\n')
            lab("run", folder)
    sizes = lab("prune", "--dry-run")[1]["cache"]
    downloads = sizes.pop("downloads")
    return {
        "MB installed": sum(sizes.values()) / 1e6,
        "MB in all": (sum(sizes.values()) + downloads) / 1e6,
    }


def main(other, what, runtime="docker"):
    figures = []
    for program in ([sys.executable, "-m", "lab"], [other]):
        with new_lab(program, runtime) as lab:
            figures.append({"time": times, "disk": disk}[what](lab, not figures))
    for name, ours in figures[0].items():
        theirs = figures[1][name]
        print(f"{name}: {ours:.1f}, and {theirs:.1f} for the other lab: {ours / theirs:.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
