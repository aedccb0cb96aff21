import dataclasses

import pytest

from lab.runtime.docker import DockerRuntime
from lab.runtime.protocol import Base, Layer
from tests.support import engine


@pytest.fixture
def usual_base(settings):
    return engine.usual_base(settings)


@pytest.fixture
def layer(settings, usual_base):
    layer = Layer("empty", Base(usual_base), ":", "", dict)
    DockerRuntime(settings).ensure(layer)
    return layer


@pytest.fixture
def own(settings, tmp_path):
    """The settings of a lab that has seen no image yet."""
    return dataclasses.replace(settings, home=tmp_path / "state")


@pytest.fixture
def played(own, usual_base, tmp_path, monkeypatch):
    """Makes runtimes on the real engine, for which `answers` reply to some requests."""
    proxy, real = engine.EngineProxy(tmp_path / "s"), engine.client().api.version()

    def runtime(answers, **version):
        proxy.answers = {"GET /version": lambda _: (200, real | version), **answers}
        return DockerRuntime(own)

    runtime.proxy, runtime.real = proxy, engine.client().api
    monkeypatch.setenv("DOCKER_HOST", proxy.address)
    yield runtime
    proxy.close()
