"""The users' way to a base image, against a real registry on loopback."""

import dataclasses
import http.server
import io
import json
import socket
import subprocess
import tarfile
import threading
import uuid

import pytest

from lab import state
from lab.errors import InputError
from lab.runtime.bases import record_path
from lab.runtime.docker import DockerRuntime
from lab.runtime.protocol import Base
from tests.support import engine, tools
from tests.support.cli import wait_for

pytestmark = pytest.mark.docker


@pytest.fixture
def registry(settings, tmp_path):
    port = tools.free_port()
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(tmp_path / "registry")}},
        "http": {"addr": f"127.0.0.1:{port}"},
    }
    (tmp_path / "registry.yml").write_text(json.dumps(config))
    command = [tools.registry_program(settings), "serve", tmp_path / "registry.yml"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0, "the registry")
        yield f"127.0.0.1:{port}"
        server.kill()


@pytest.fixture
def make_image(usual_base):
    """Makes images of a shell alone, which take no time to push, with any version of glibc."""
    files = "bin/sh lib64/ld-linux-x86-64.so.2 lib/x86_64-linux-gnu/libc.so.6"
    client = engine.client()
    root = client.containers.create(usual_base, ["sh", "-c", f"tar -chf /shell.tar -C / {files}"])
    root.start()
    root.wait()
    with tarfile.open(fileobj=io.BytesIO(b"".join(root.get_archive("/shell.tar")[0]))) as outer:
        shell = outer.extractfile("shell.tar").read()
    root.remove()

    def make(repository, getconf="echo glibc 2.36"):
        script, content = f"#!/bin/sh\n# {uuid.uuid4()}\n{getconf}\n".encode(), io.BytesIO(shell)
        with tarfile.open(fileobj=content, mode="a") as archive:
            member = tarfile.TarInfo("bin/getconf")
            member.size, member.mode = len(script), 0o755
            archive.addfile(member, io.BytesIO(script))
        client.api.import_image_from_data(content.getvalue(), repository, "1")
        return f"{repository}:1"

    return make


def publish(make_image, repository):
    """Push a new image as `repository:1`, and forget it. Returns its digest."""
    api = engine.client().api
    image = api.inspect_image(make_image(repository))["Id"]
    pushed = [
        event for event in api.push(repository, "1", stream=True, decode=True) if "aux" in event
    ]
    api.remove_image(image, force=True)
    return pushed[0]["aux"]["Digest"]


def test_a_base_is_pulled_and_stays_pinned_when_its_tag_moves(
    lab, registry, make_image, settings, tmp_path
):
    repository = f"{registry}/debian"
    lab = lab.with_home(tmp_path / "state").using(LAB_BASE=f"{repository}:1")
    runtime = DockerRuntime(dataclasses.replace(settings, home=lab.home))
    api = engine.client().api

    digest = publish(make_image, repository)
    pulled = runtime.base(f"{repository}:1")
    assert (pulled.pinned, pulled.deviations) == (f"{repository}@{digest}", ())

    assert publish(make_image, repository) != digest
    api.remove_image(pulled.image, force=True)
    assert runtime.base(f"{repository}:1").image == pulled.image

    lab.script("pass", "case/repro.py")
    lab.script('title = "x"\npins.tvm = "0.26.0"', "case/case.toml")
    locked = lab("lock", "case", "--json").json["locks"]["default"]["base"]
    assert locked == f"{repository}:1@{digest}"
    api.remove_image(pulled.image, force=True)
    elsewhere = DockerRuntime(dataclasses.replace(settings, home=tmp_path / "other"))
    assert elsewhere.base(locked).image == pulled.image
    api.remove_image(pulled.image, force=True)

    with pytest.raises(InputError, match="has no base image"):
        runtime.base(f"{repository}:2")


def test_with_no_registry_debian_is_bootstrapped_and_the_deviation_says_so(settings):
    name = f"127.0.0.1:{tools.free_port()}/ubuntu:20.04"
    base = DockerRuntime(settings).base(name)
    assert [(d.pin, d.wanted) for d in base.deviations] == [("base", name)]
    check = ["sh", "-c", "dpkg --audit; . /etc/os-release; echo $VERSION_ID"]
    assert engine.client().containers.run(base.image, check, remove=True) == b"12\n"


class RateLimited(http.server.BaseHTTPRequestHandler):
    """Docker Hub, past its limit."""

    def do_GET(self):
        error = {"code": "TOOMANYREQUESTS", "message": "You have reached your pull rate limit."}
        body = json.dumps({"errors": [error]}).encode()
        self.server.manifests += "/manifests/" in self.path
        self.send_response(200 if self.path == "/v2/" else 429)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def test_a_rate_limit_is_named_and_the_next_command_asks_again(own, usual_base):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), RateLimited) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        name = f"127.0.0.1:{hub.server_port}/debian:12"
        for _ in range(2):
            hub.manifests, runtime = 0, DockerRuntime(own)
            assert "rate limit" in runtime.base(name).deviations[0].reason
            asked = hub.manifests
            assert runtime.base(name).deviations
            assert hub.manifests == asked > 0
        hub.shutdown()


def test_a_credential_helper_that_is_missing_does_not_stop_a_public_pull(
    own, make_image, registry, tmp_path, monkeypatch, capsys
):
    digest = publish(make_image, f"{registry}/debian")
    (tmp_path / "config.json").write_text('{"credsStore": "not-installed"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    base = DockerRuntime(own).base(f"{registry}/debian:1")
    engine.client().api.remove_image(base.image, force=True)
    assert base.pinned == f"{registry}/debian@{digest}"
    assert "docker-credential-not-installed" in capsys.readouterr().err


def test_a_recorded_digest_that_no_registry_has_gives_way_to_the_tag(own, usual_base, registry):
    name, api = f"{registry}/mine:1", engine.client().api
    api.tag(usual_base, f"{registry}/mine", "1")
    state.write_json(record_path(own.home, name), {"pinned": f"{registry}/mine@sha256:{'0' * 64}"})
    try:
        assert DockerRuntime(own).base(name) == Base(usual_base)
    finally:
        api.remove_image(name)


@pytest.mark.parametrize(("getconf", "has"), [("echo glibc 2.27", "glibc 2.27"), ("exit 1", "no")])
def test_a_base_with_too_old_a_glibc_gives_way_and_says_so(own, make_image, getconf, has):
    with engine.own_images() as prefix:
        old, new = make_image(f"{prefix}/old", getconf), make_image(f"{prefix}/new")
        runtime = DockerRuntime(dataclasses.replace(own, base=new))
        base = runtime.base(old)
        assert base.image == runtime.base(new).image
    (deviation,) = base.deviations
    assert (deviation.wanted, deviation.used) == (old, new)
    assert deviation.reason.startswith(f"It has {has}")
