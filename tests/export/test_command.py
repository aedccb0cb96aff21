import re
import subprocess
import sys
import uuid
import zipfile

import docker
import pytest

from lab.runtime.docker import DockerRuntime
from tests.support.cli import USUAL
from tests.support.versions import HASTY, VERSION

pytestmark = pytest.mark.docker
SCRIPT = """\
import tvm
print("on", tvm.__version__, flush=True)
open("written", "w").close()
tvm.runtime.empty((1,), "no-such-type")
"""


def test_the_report_tells_what_ran_and_imports_again(lab):
    folder = lab.cwd / lab("export", lab.script(SCRIPT), *USUAL, "--json").json["path"]
    assert (folder / "Dockerfile").read_text().startswith("ARG BASE=debian:12-slim")
    assert "on 0.26.0" in (folder / "issue.md").read_text()
    again = lab("import", folder / "issue.md", "--offline", "--json").json
    assert again["pins"]["tvm"]["value"] == "0.26.0"
    assert (lab.cwd / again["path"] / "repro.py").read_text() == SCRIPT
    assert "no-such-type" in again["signature"]["value"]["message"]


@pytest.mark.slow
def test_the_folder_reproduces_with_docker_alone(lab, settings):
    folder = lab.cwd / lab("export", lab.script(SCRIPT), *USUAL, "--json").json["path"]
    client, tag = docker.from_env(timeout=1200), f"exported-{uuid.uuid4().hex[:8]}"
    plain = {"BASE": DockerRuntime(settings).base(settings.base).image}
    client.images.build(
        path=str(folder), tag=tag, buildargs=plain, network_mode="none", forcerm=True
    )
    container = client.containers.run(tag, detach=True, network_mode="none")
    try:
        code, printed = container.wait()["StatusCode"], container.logs().decode()
    finally:
        container.remove(force=True)
        client.images.remove(tag)
    assert code == 1
    assert "on 0.26.0" in printed
    assert "no-such-type" in printed.splitlines()[-1]


def test_a_case_that_passes_is_not_exported(lab):
    done = lab("export", lab.script("pass"), *USUAL)
    assert (done.code, "no failure to export" in done.stderr) == (3, True)
    assert not (lab.cwd / "script-export").exists()


def test_the_report_has_the_bisect_and_keeps_a_title_as_text(lab):
    lab.script(VERSION + "assert minor < 26, 'too new'\n", "case/repro.py")
    lab.script('title = "<script>x</script> for @someone"\n', "case/case.toml")
    lab("bisect", "case", "--good", "0.25.0", "--bad", "0.26.0", *HASTY)
    done = lab("export", "case", "--tvm", "0.26.0", "--no-docker", "--json").json
    text = (lab.cwd / done["report"]).read_text()
    assert text.startswith("# [Bug] `<script>x</script> for @someone`\n")
    assert "Bisected: The regression came between TVM 0.25.0 and 0.26.0." in text
    assert "- OS: Debian GNU/Linux 12" in text


@pytest.mark.slow
def test_the_script_and_its_test_fail_in_a_plain_virtual_environment(lab):
    done = lab("export", lab.script(SCRIPT), *USUAL, "--no-docker", "--json").json
    with zipfile.ZipFile(lab.cwd / done["attachment"]) as attachment:
        attachment.extractall(lab.cwd / "plain")

    def run(*command):
        return subprocess.run(command, cwd=lab.cwd / "plain", capture_output=True, text=True)

    assert run(sys.executable, "-m", "venv", "../venv").returncode == 0
    python = str(lab.cwd / "venv/bin/python")
    assert run(python, "-m", "pip", "install", "-r", "requirements.txt").returncode == 0
    script, test = run(python, "repro.py"), run(python, "-m", "pytest", "test_script.py")
    assert (script.returncode, test.returncode) == (1, 1)
    assert "no-such-type" in script.stderr.splitlines()[-1]
    assert re.search(r"(?m)^E .*no-such-type", test.stdout)
