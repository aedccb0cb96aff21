"""Every way to install lab, in a clean environment outside the checkout, runs a bundled case."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import uv
import yaml

from lab.net.sources import sources
from tests.support import engine
from tests.support.cli import ROOT

pytestmark = pytest.mark.docker
LOCAL_CAS = Path("/usr/local/share/ca-certificates")


@pytest.fixture
def shell(lab):
    env = {name: value for name, value in lab.env.items() if name != "PYTHONPATH"}

    def shell(*command, cwd=lab.cwd, check=True, **variables):
        command = list(map(str, command))
        done = subprocess.run(command, cwd=cwd, env=env | variables, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    return shell


@pytest.fixture
def checkout(shell, tmp_path):
    """The working tree as a repository of its own, so that what is not yet committed counts."""
    for name in ("lab", "images", "cases", ".github"):
        shutil.copytree(ROOT / name, tmp_path / "source" / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, tmp_path / "source")
    who = (
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=0",
    )
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        shell("git", *who, *command, cwd=tmp_path / "source")
    return tmp_path / "source"


@pytest.mark.parametrize("kind", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_installed_lab_runs_a_bundled_case(shell, checkout, tmp_path, kind):
    package, venv = f"git+{checkout.as_uri()}", tmp_path / "venv"
    installer = (uv.find_uv_bin(), "--system-certs")
    index = {"UV_DEFAULT_INDEX": sources().index}
    if kind == "wheel":
        shell(
            *installer, "build", checkout, "--out-dir", "dist", "--python", sys.executable, **index
        )
        (package,) = tmp_path.glob("dist/*.whl")
    shell(*installer, "venv", venv, "--python", sys.executable)
    shell(*installer, "pip", "install", "--python", venv, package, **index)
    shutil.rmtree(checkout)
    result = json.loads(shell(venv / "bin/lab", "run", "case-20117", "--json").stdout)
    assert result["verdict"] == "reproduced"
    assert (
        str(venv) in json.loads(shell(venv / "bin/lab", "show", "20117", "--json").stdout)["path"]
    )


def test_the_actions_steps_run_as_a_script(shell, checkout, tmp_path):
    folder = checkout / ".github/actions/run"
    action = yaml.safe_load((folder / "action.yml").read_text())
    inputs = {name: spec["default"] for name, spec in action["inputs"].items()}
    (tmp_path / "$(touch spliced) x.py").write_text("import onnx, onnxruntime")
    inputs |= {"targets": "case-20117\n$(touch spliced) x.py\n", "tvm": "0.26.0", "jobs": "2"}
    runner = {name: str(tmp_path / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    runner |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": str(folder)}
    runner["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    # The action's environment sees this one's packages, so that pip installs lab alone.
    site = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path / "tvm-lab"}))
    site.mkdir(parents=True)
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for step in action["runs"]["steps"]:
        given = {
            name: inputs[text.split()[1].partition(".")[2]]
            for name, text in step.get("env", {}).items()
        }
        shell("bash", "-eo", "pipefail", "-c", step["run"], **runner, **given)
    with open((tmp_path / "GITHUB_OUTPUT").read_text().strip().removeprefix("results=")) as file:
        assert [result["verdict"] for result in json.load(file)] == ["reproduced", "passed"]
    assert 'tests="2"' in (tmp_path / "lab-junit.xml").read_text()
    assert "case-20117" in (tmp_path / "GITHUB_STEP_SUMMARY").read_text()
    assert not (tmp_path / "spliced").exists()


@pytest.mark.slow
def test_lab_in_its_own_image_runs_a_case_through_the_mounted_engine(lab, settings):
    lab("run", "case-20117")  # Its layers are the engine's, so the lab inside finds them.
    client, found = engine.client(), sources()
    arguments = {"BASE": engine.usual_base(settings), "PIP_INDEX_URL": found.index}
    arguments["EXTRA_CA"] = "".join(p.read_text() for p in sorted(LOCAL_CAS.glob("*.crt")))
    socket = os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")
    with engine.own_images() as prefix:
        client.images.build(path=str(ROOT), tag=f"{prefix}:lab", buildargs=arguments, forcerm=True)
        printed = client.containers.run(
            f"{prefix}:lab",
            ["run", "case-20117", "--json", "--offline"],
            volumes=[f"{socket}:/var/run/docker.sock"],
            network_mode="none",
            remove=True,
        )
    result = json.loads(printed)
    assert (result["verdict"], result["environment"]["runtime"]) == ("reproduced", "docker")
