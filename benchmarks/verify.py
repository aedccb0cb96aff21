"""The time of `lab verify` for a one-line patch of a real wheel, with its environment installed.

    python -m benchmarks.verify

Each round's patch has a new comment, so that none was installed before.
"""

import difflib
import statistics
import tempfile
import time
import uuid
from pathlib import Path

from benchmarks.costly_tree import lab
from lab import load_settings
from tests.support.wheel_repo import BUGGY_FOLD, FIXED_FOLD, ONNX, wheel_python


def seconds(runtime, text):
    fixed = text.replace(BUGGY_FOLD, f"{FIXED_FOLD}  # {uuid.uuid4()}")
    sides = (side.splitlines(keepends=True) for side in (text, fixed))
    with tempfile.TemporaryDirectory() as folder:
        patch = Path(folder, "fix.patch")
        patch.write_text("".join(difflib.unified_diff(*sides, f"a/{ONNX}", f"b/{ONNX}")))
        started = time.monotonic()
        lab("verify", "case-20117", "--fix", patch, "--runtime", runtime)
        return time.monotonic() - started


if __name__ == "__main__":
    original = wheel_python(load_settings(), "0.26.0")[ONNX]
    for name in ("docker", "local"):
        _, *warm = (seconds(name, original) for _ in range(6))
        print(f"{name}: {statistics.median(warm):.1f} s at the median, {max(warm):.1f} s at most")
