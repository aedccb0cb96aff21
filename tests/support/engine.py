"""The real Docker engine, as tests look at it and get in its way."""

import contextlib
import json
import os
import re
import select
import socket
import threading
import uuid
from urllib.parse import unquote

import docker

from lab.runtime.docker import DockerRuntime
from lab.runtime.engine import OWNER

NO_ENGINE = "unix:///nonexistent/docker.sock"


def client():
    return docker.from_env()


def token_of(lab):
    """The mark on the containers of the one lab that is, or was last, at work in this state."""
    return next((path.parent.name for path in lab.home.glob("tmp/*/alive")), None)


def containers_of(token, running=False):
    return client().api.containers(all=not running, filters={"label": f"{OWNER}={token}"})


def usual_base(settings):
    return DockerRuntime(settings).base(settings.base).image


@contextlib.contextmanager
def own_images():
    """A prefix for images and volumes that no other test sees, and that go when the block ends."""
    prefix = f"labtest-{uuid.uuid4().hex[:8]}"
    try:
        yield prefix
    finally:
        api = client().api
        for container in api.containers(all=True, filters={"name": prefix}):
            api.remove_container(container["Id"], v=True, force=True)
        for image in api.images():
            for tag in image["RepoTags"] or []:
                if tag.startswith(prefix):
                    api.remove_image(tag, force=True)
        for volume in api.volumes(filters={"name": prefix})["Volumes"] or []:
            api.remove_volume(volume["Name"])


class EngineProxy:
    """A socket of the test's own in front of the engine's. Closing it is an engine gone away.

    `answers` make it another engine: each is a pattern for a request's method and path, and a
    function from the match to a status and a document. With `tls` it listens on loopback.
    """

    def __init__(self, path=None, answers=None, tls=None):
        self.requests = bytearray()
        self.edit = bytes  # what the engine gets in place of a request
        self.answers, self._tls = answers or {}, tls
        self._engine = os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")
        self._listener = socket.socket(socket.AF_INET if tls else socket.AF_UNIX)
        self._listener.bind(("127.0.0.1", 0) if tls else str(path))
        self._listener.listen()
        name = self._listener.getsockname()
        self.address = f"tcp://127.0.0.1:{name[1]}" if tls else f"unix://{path}"
        self._sockets = [self._listener]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for end in self._sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
                near = self._tls.wrap_socket(near, server_side=True) if self._tls else near
                far.connect(self._engine)
                self._sockets += [near, far]
                threading.Thread(target=self._relay, args=(near, far), daemon=True).start()

    def _relay(self, near, far):
        sending = [near, far]
        with contextlib.suppress(OSError, ValueError):
            while far in sending:
                for source in select.select(sending, [], [])[0]:
                    target = far if source is near else near
                    if not (data := source.recv(1 << 16)):
                        sending.remove(source)
                        target.shutdown(socket.SHUT_WR)
                    elif source is far:
                        near.sendall(data)
                    else:
                        self.requests += data[:4096]
                        self._pass_on(data, near, far)

    def _pass_on(self, data, near, far):
        line = unquote(data[:4096].partition(b" HTTP/1.1\r\n")[0].decode("latin-1"))
        for pattern, answer in self.answers.items():
            if found := re.fullmatch(pattern, line):
                status, document = answer(found)
                body = json.dumps(document)
                head = f"HTTP/1.1 {status} -\r\nContent-Type: application/json\r\n"
                chunks = f"Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n{body}\r\n0\r\n\r\n"
                return near.sendall((head + chunks).encode())
        # The real engine may be older than the one that it plays.
        return far.sendall(re.sub(rb"\A([A-Z]+ )/v1\.\d+", rb"\1", self.edit(data)))
