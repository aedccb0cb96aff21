"""Environments on real wheels share their large packages."""

import os
import subprocess

import pytest

from lab.environment.shared import MERGE_FOLDERS

WHERE = "import numpy, tvm\nprint(numpy.__file__, tvm.__file__)"


@pytest.mark.docker
def test_one_more_small_wheel_installs_no_large_one_again(lab):
    flags = (lab.script(WHERE), "--tvm", "0.26.0", "--json")
    assert lab("run", *flags).json["environment"]["llvm"].isdigit()
    more = lab("run", *flags, "--with", "iniconfig")
    assert more.json["verdict"] == "passed" and "iniconfig" in more.json["environment"]["packages"]
    installed = [line for line in more.stderr.splitlines() if line.startswith("Installing")]
    assert all("small Python packages" in line for line in installed)


def test_a_package_that_several_wheels_add_to_is_put_together(tmp_path):
    files = {
        "packages": ["own/a.py", "both/small.py"],
        "one": ["both/__init__.py", "both/deep/one.py", "alone/x.py", "nvidia/lib/a.so"],
        "two": ["both/__init__.py", "both/deep/two.py", "torch/lib/b.so"],
    }
    for layer, names in files.items():
        for name in names:
            (path := tmp_path / layer / "python" / name).parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    path = ":".join(f"{tmp_path}/{layer}/python" for layer in (*files, "absent"))
    env = os.environ | {"PYTHONPATH": path, "LAB_PACKAGES": f"{tmp_path}/packages"}
    subprocess.run(["sh", "-ec", MERGE_FOLDERS], env=env, check=True)
    merged = tmp_path / "packages/python"
    found = {str(x.relative_to(merged)) for x in merged.rglob("*") if x.is_file()}
    assert found == {name for names in files.values() for name in names} - {"alone/x.py"}
