"""A private value is in nothing that lab shows, writes for others, or leaves readable."""

import os
import stat
import subprocess
import uuid
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.case.private import Secrets, is_private, redact_command_line
from lab.outcome.model import Outcome
from lab.outcome.signature import mismatch
from lab.trial.publish import public_signature
from tests.support.tvm_repo import PYTHON_BUG
from tests.support.versions import HASTY

LEAKY = """\
import os, sys, tvm
print("starting")
token = os.environ["HUB_TOKEN"]
print("logging in with", token, "at", sys.argv[1], "on", os.environ["TVM_NUM_THREADS"])
try:
    tvm.relay.frontend.convert((1, 2))
except ValueError as error:
    raise RuntimeError("%s, as user %s" % (error, token))
"""


def readable_by_others(home):
    for folder, folders, names in os.walk(home):
        folders[:] = [x for x in folders if x != "layers" and is_open(os.path.join(folder, x))]
        paths = (os.path.join(folder, name) for name in names)
        yield from (path for path in paths if os.path.isfile(path) and is_open(path))


def is_open(path):
    return os.stat(path).st_mode & (stat.S_IRGRP | stat.S_IROTH)


@pytest.mark.docker
def test_a_search_of_all_that_lab_made_finds_no_planted_secret(new_lab, tvm):
    token, password = (f"planted-{uuid.uuid4().hex}" for _ in range(2))
    commits = tvm.grow(4, plant={2: PYTHON_BUG})
    # Git's own settings send this address to the clone, so no server is needed.
    address = f"https://reader:{password}@git.invalid/tvm"
    redirect = {"GIT_CONFIG_KEY_0": f"url.{tvm.path.parent}/.insteadOf", "GIT_CONFIG_COUNT": 2}
    redirect |= {"GIT_CONFIG_VALUE_0": address.removesuffix("tvm")}
    redirect |= {"GIT_CONFIG_KEY_1": "protocol.file.allow", "GIT_CONFIG_VALUE_1": "always"}
    lab = new_lab().using(**redirect)
    flags = ["--repo", address, "--env", f"HUB_TOKEN={token}", "--env", "TVM_NUM_THREADS=1234"]
    flags += ["--arg", f"https://reader:{password}@hub.invalid/model"]
    script, at_bad = lab.script(LEAKY), ("--tvm", commits[-1])
    ends = ("--good", commits[0], "--bad", commits[-1], *HASTY)
    done = [
        lab("run", script, *at_bad, *flags, "--junit", "junit.xml"),
        lab("run", script, "--tvm", commits[0], *flags, "--json"),
        lab("bisect", script, *ends, *flags),
        lab("bisect", "--resume", "--json"),
        lab("reduce", script, *at_bad, *flags, "-o", "small"),
        lab("export", script, *at_bad, *flags, "-o", "out"),
    ]
    assert [each.code for each in done] == [0] * len(done), [each.stderr for each in done]
    assert done[3].json["after"]["commit"] == commits[2]

    texts = [each.stdout + each.stderr for each in done]
    with zipfile.ZipFile(lab.cwd / "out/attachment.zip") as attachment:
        texts += (attachment.read(name).decode() for name in attachment.namelist())
    # A run adds its layers to the toolchain's image as volumes, and makes no image of its own.
    images = subprocess.check_output(["docker", "images", "-q", "tvm-lab/toolchain"], text=True)
    texts.append(subprocess.check_output(["docker", "inspect", *images.split()], text=True))
    assert [text for text in texts if token in text or password in text] == []
    made = [lab.cwd / "junit.xml", *(lab.cwd / "small").rglob("*"), *(lab.cwd / "out").rglob("*")]
    files = [*(path for path in made if path.is_file()), *readable_by_others(lab.home)]
    search = ["xargs", "-0", "grep", "-laF", "-e", token, "-e", password]
    listed = "\0".join(map(str, files))
    assert subprocess.run(search, input=listed, text=True, capture_output=True).stdout == ""

    issue = (lab.cwd / "out/issue.md").read_text()
    assert "Set `HUB_TOKEN` first" in issue and "TVM_NUM_THREADS=1234" in issue
    assert "--env HUB_TOKEN" in done[5].stdout
    assert "--env HUB_TOKEN=VALUE" in lab("run", "small", "--repo", address).stdout
    again = lab.using(HUB_TOKEN="another").__call__
    assert again("run", "small", "--repo", address, "--env", "HUB_TOKEN").stdout.startswith("repro")


@pytest.mark.parametrize(
    ("name", "value", "private"),
    [
        ("HF_TOKEN", "x", True),
        ("BATCH", "4", True),
        ("TVM_NUM_THREADS", "1", False),
        ("LD_LIBRARY_PATH", "lib", False),
        ("TVM_RPC_KEY", "board", True),
        ("TOPHUB_LOCATION", "https://me:secret@host/logs", True),
    ],
)
def test_only_settings_of_tvm_and_its_toolchain_are_public(name, value, private):
    assert is_private(name, value) is private


def test_a_command_line_names_a_private_variable_and_keeps_a_setting():
    words = ["lab", "bisect", "a.py", "--env", "T=abcd", "--env", "CC=gcc", "--arg", "key=abcd"]
    assert redact_command_line(words)[3:] == ["--env", "T", "--env", "CC=gcc", "--arg", "key=${T}"]


@given(st.text("abcXYZ019-_./+=\\'(", min_size=8, max_size=30).map(lambda text: f"q{text}"))
def test_a_learnt_signature_holds_no_private_value_and_still_matches(value):
    outcome = Outcome(kind="exception", type="ValueError", message=f"cannot use {value} here")
    signature = public_signature(outcome, Secrets({"T": value}))
    assert signature.message == r"^\s*cannot use .+ here\s*$"
    assert mismatch(signature, outcome, "") is None
