"""Engines that are not this machine's, played by a proxy in front of the real one."""

import dataclasses
import json
import re
import ssl
import subprocess

import pytest
import requests.certs

from lab.errors import InputError, Skipped
from lab.runtime.docker import DockerRuntime
from lab.runtime.protocol import Base, Job, Limits, discard, execute
from lab.upkeep.doctor import run_checks
from lab.upkeep.prune import prune
from tests.support import engine
from tests.support.cli import USUAL

pytestmark = pytest.mark.docker
NEWEST = {"ApiVersion": "1.54", "MinAPIVersion": "1.44"}
PULL = r"POST /v[\d.]+/images/create\?.*"
NAME = "127.0.0.1:1/mine:1"


def test_prune_measures_volumes_on_an_engine_whose_newest_api_lists_none(played, own):
    volume = {"Name": "tvm-lab-tree-1", "UsageData": {"Size": 5000, "RefCount": 0}}

    def usage(found):
        old = {"Volumes": [volume]} if int(found[1]) < 53 else {}
        return 200, {"VolumeUsage": {"TotalSize": 5000}, **old}

    answers = {
        r"GET /v1.(\d+)/system/df": usage,
        r"GET /v[\d.]+/volumes\?.*": lambda _: (200, {"Volumes": [volume]}),
        r"GET /v[\d.]+/images/json.*": lambda _: (200, []),
    }
    played(answers, **NEWEST)
    assert [entry.size for entry in prune(own, dry_run=True).cached] == [5000]
    played(answers, ApiVersion="1.60", MinAPIVersion="1.53")
    assert [entry.name for entry in prune(own, dry_run=True).cached] == [volume["Name"]]


def test_a_failed_pull_is_read_from_the_field_that_is_not_deprecated(played):
    runtime = played({PULL: lambda _: (200, {"errorDetail": {"message": "manifest unknown"}})})
    with pytest.raises(InputError, match="has no base image"):
        runtime.base(NAME)


def containerd_store(image, served, held=("amd64",)):
    """One ID for all platforms, which is also the digest, whether or not a registry has it."""

    def inspect(found):
        if found[1] and "amd64" not in held:
            return 404, {"message": "it does not provide the specified platform"}
        shown = {"Architecture": "amd64", "Id": "sha256:other"} if found[1] else {}
        digests = [f"{NAME.removesuffix(':1')}@{image}"]
        return 200, {"Id": image, "Architecture": held[0], "RepoDigests": digests, **shown}

    return {
        rf"GET /v[\d.]+/images/(?:127.0.0.1:1/mine.*|{image})/json(\?platform=.*amd64.*)?": inspect,
        r"GET /v[\d.]+/distribution/.*": lambda _: (200 if served else 403, {"message": "denied"}),
        PULL: lambda _: (200, {"status": "Pulled"}),
    }


@pytest.mark.parametrize(("api", "pulls"), [("1.47", 1), ("1.52", 0)])
def test_an_arm_engine_that_holds_both_platforms_uses_the_image(played, usual_base, api, pulls):
    for _ in range(2):
        store = containerd_store(usual_base, served=True, held=("arm64", "amd64"))
        base = played(store, ApiVersion=api, Arch="arm64").base(NAME)
        assert base == Base(usual_base, f"127.0.0.1:1/mine@{usual_base}")
    assert played.proxy.requests.count(b"/images/create") == pulls


def test_an_image_for_arm_alone_is_not_taken(played, usual_base):
    store = containerd_store(usual_base, served=True, held=("arm64",))
    assert "not for linux/amd64" in played(store, **NEWEST).base(NAME).deviations[0].reason


def test_a_base_that_was_built_here_is_not_pinned_to_a_digest(played, usual_base):
    for _ in range(2):
        assert played(containerd_store(usual_base, served=False)).base(NAME) == Base(usual_base)
    assert played.proxy.requests.count(b"/distribution/") == 1


def test_podman_is_asked_in_its_own_terms(played, layer):
    played.proxy.edit = lambda data: data.replace(b"rw,exec,U", b"rw,nosuid")
    no_card = {r"POST .*/attach.*": lambda _: (500, {"message": "unresolvable CDI devices"})}
    runtime = played(no_card, Components=[{"Name": "Podman Engine"}])
    with pytest.raises(Skipped):
        execute(runtime, Job(layer, ":", gpus=("GPU-bbbb",)))
    sent = played.proxy.requests.decode("latin-1")
    asked = json.JSONDecoder().raw_decode(sent, sent.index("{", sent.rindex("/containers/create")))
    config = asked[0]["HostConfig"]
    assert {options.split(",")[2] for options in config["Tmpfs"].values()} == {"U"}
    (request,) = config["DeviceRequests"]
    assert (request["Driver"], request["DeviceIDs"]) == ("cdi", ["nvidia.com/gpu=GPU-bbbb"])


@pytest.mark.parametrize(
    ("driver", "version", "enforced"), [("cgroupfs", "1", False), ("systemd", "2", True)]
)
def test_rootless_podmans_word_on_limits_is_not_taken(played, driver, version, enforced):
    info = {"MemoryLimit": True, "PidsLimit": True, "SecurityOptions": ["name=rootless"]}
    info |= {"CgroupDriver": driver, "CgroupVersion": version}
    assert played({r"GET /v[\d.]+/info": lambda _: (200, info)}).enforces_limits() == enforced


def test_prune_reads_podmans_names_and_parents(played, own):
    labels, key = {"org.tvm-lab.prefix": "tvm-lab"}, "0" * 20

    def image(name, parent, size):
        facts = {"Id": f"sha256:{name}", "ParentId": parent, "Size": size, "Created": 0}
        return facts | {"RepoTags": [f"docker.io/tvm-lab/{name}:{key}"], "Labels": labels}

    images = [image("low", "", 100), image("top", "low", 130)]
    none = {r"GET /v[\d.]+/volumes\?.*": lambda _: (200, {"Volumes": []})}
    played({r"GET /v[\d.]+/images/json.*": lambda _: (200, images), **none})
    assert [entry.size for entry in prune(own, dry_run=True).cached] == [100, 30]


def blank(number):
    return b"0".ljust(len(number[0]))


def test_limits_that_the_engine_ignores_are_reported_and_still_hold(played, lab, own):
    rootless = played.real.info() | {"CgroupDriver": "none", "MemoryLimit": False}
    played({r"GET /v[\d.]+/info": lambda _: (200, rootless | {"PidsLimit": False})})
    offline = dataclasses.replace(own, offline=True)
    (limits,) = (found for found in run_checks(offline) if found.check == "limits")
    assert (limits.state, "memory and processes" in limits.detail) == ("warning", True)

    played.proxy.edit = lambda data: re.sub(rb'(?<="Memory": )\d+|(?<=Swap": )\d+', blank, data)
    script = lab.script("import time\nheld = b'x' * (300 << 20)\ntime.sleep(5)")
    run = ("run", script, *USUAL, "--memory", "100M", "--json")
    ended = lab.using(DOCKER_HOST=played.proxy.address)(*run)
    assert ended.json["outcome"]["kind"] == "oom"
    assert "ignores limits" in ended.stderr


def test_over_tls_an_answer_arrives_while_the_job_still_runs(layer, own, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "cert.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    (tmp_path / "ca.pem").symlink_to(certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    proxy = engine.EngineProxy(tls=tls)
    monkeypatch.setenv("DOCKER_HOST", proxy.address)
    monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", requests.certs.where())
    said = bytearray()
    with DockerRuntime(own).start(Job(layer, "cat", limits=Limits(30))) as session:
        for line in (b"one\n", b"x" * 50_000 + b"\n"):
            said.clear()
            session.send(line)
            while said != line:
                assert session.receive(said.extend, discard)
    proxy.close()
