"""Bad input: the cause, the next step, exit code 2, and no traceback."""

import json
import subprocess
import sys
import tomllib

import jsonschema
import pytest

from lab import __version__, state


@pytest.mark.parametrize(
    ("args", "cause", "advice"),
    [
        (["run", "cse-20117"], "no case or file", "Did you mean case-20117"),
        (["run", "scirpt.py"], "no case or file", "Did you mean script.py"),
        (["run"], "No target", "lab list"),
        (["run", "script.py", "--all"], "either", "lab list"),
        (["run", "report.txt"], "neither a script", "lab import"),
        (["run", "script.py", "--tvm", "0.26.1"], "no release 0.26.1", "0.26.0"),
        (["run", "case-20117", "--variant", "x"], "no variant", "default"),
        (["run", "script.py", "--with=-e."], "--with", "Correct"),
        (["run", "script.py", "--match", "("], "--match", "Correct"),
        (["run", "script.py", "--memory", "lots"], "--memory", "Correct"),
        (["run", "script.py", "--shard", "3/2"], "--shard", "2/4"),
        (["run", "script.py", "--junit", "script.py/x.xml"], "--junit", "writable"),
        (["run", "script.py", "--repeat", "0"], "--repeat", "lab run --help"),
        (["rnu"], "rnu", "lab --help"),
    ],
)
def test_bad_usage(lab, args, cause, advice):
    lab.script("pass")
    lab.script("", "report.txt")
    ended = lab(*args, "--json")
    assert (ended.code, ended.json["format"], ended.json["error"]["kind"]) == (2, 1, "input")
    assert cause in ended.json["error"]["message"]
    assert advice in ended.json["error"]["advice"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--with", "onnx==1.22.0", "--with", "protobuf<3"], "depends on protobuf"),
        (["--with", "onnx==1.22.9"], "Did you mean 1.22.0"),
        (["--python", "3.8"], "needs Python >=3.10"),
        (["--python", "3.99"], "3.99"),
    ],
)
def test_pins_that_cannot_be_met_get_the_conflict(lab, flags, said):
    ended = lab("run", lab.script("pass"), "--tvm", "0.26.0", "--runtime", "local", *flags)
    assert ended.code == 2
    assert said in ended.stderr


def test_a_broken_case_is_listed_as_broken_beside_the_others(lab):
    lab.script("title = 'x'\nbogus = 1", "cases/mine/case.toml")
    rows = {line.split()[0]: line for line in lab("list").stdout.splitlines()}
    assert "line 2: bogus" in rows["mine"]
    assert "not yet confirmed" in rows["case-18004"]


def test_show_gives_the_pins_and_the_script(lab):
    shown = lab("show", "20117").stdout
    assert "tvm = 0.26.0" in shown
    assert (state.bundled("cases") / "case-20117/repro.py").read_text().strip() in shown


def test_the_schema_takes_every_bundled_case_and_no_misspelt_key(lab):
    schema = jsonschema.Draft202012Validator(lab("schema", "case").json)
    for path in state.bundled("cases").glob("*/case.toml"):
        document = json.loads(json.dumps(tomllib.loads(path.read_text()), default=str))
        schema.validate(document)
    assert not schema.is_valid({"title": "x", "pins": {"pyhton": "3.11"}})


def test_version_and_completion(lab):
    assert lab("--version").stdout == f"lab {__version__}\n"
    asking = lab.using(_LAB_COMPLETE="complete_bash", COMP_WORDS="lab run case-2011", COMP_CWORD=2)
    assert asking().stdout.split() == ["case-20117"]


def test_help_imports_nothing_heavy(lab):
    command = [sys.executable, "-X", "importtime", "-m", "lab", "--help"]
    imported = subprocess.run(command, env=lab.env, capture_output=True, text=True).stderr.split()
    assert "typer" in imported
    assert not {"docker", "pydantic", "requests", "rich"} & set(imported)
