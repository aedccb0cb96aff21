"""Generated histories that have the Python of a real wheel."""

import zipfile

from lab.environment.wheel_source import wheel_file
from lab.project.releases import wheel_named

ONNX = "python/tvm/relax/frontend/onnx/onnx_frontend.py"
# The line of 0.26.0 that case-20117 fails in, and a fix for it.
BUGGY_FOLD = "cls.numpy_op(*np_inputs)"
FIXED_FOLD = "cls.numpy_op(_np.broadcast_arrays(*np_inputs), axis=0)"


def wheel_python(settings, version):
    """The text of each of the wheel's Python files, by its path in TVM's repository."""
    with zipfile.ZipFile(wheel_file(settings, wheel_named(settings, version))) as wheel:
        names = [x for x in wheel.namelist() if x.startswith("tvm/") and x.endswith(".py")]
        return {f"python/{x}": wheel.read(x).decode() for x in names if "/3rdparty/" not in x}


def add_wheel_python(repo, settings, version="0.26.0"):
    """Commit the wheel's Python beside a generated tree's own, which still builds and imports."""
    files = wheel_python(settings, version)
    return repo.commit({path: x for path, x in files.items() if not (repo.path / path).exists()})


def edited(repo, path, old, new):
    """The files of a commit that replaces some text."""
    text = (repo.path / path).read_text()
    assert old in text
    return {path: text.replace(old, new, 1)}
