import subprocess

import pytest
from hypothesis import settings as hypothesis_settings

from lab.settings import Settings
from tests.support.cli import SHARED_HOME, lab_in
from tests.support.tvm_repo import TvmRepo

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture
def lab(tmp_path):
    """Runs the real CLI in an empty folder, on the state that all tests share."""
    return lab_in(tmp_path)


@pytest.fixture
def settings():
    return Settings(home=SHARED_HOME)


@pytest.fixture(params=[pytest.param("docker", marks=pytest.mark.docker), "local"])
def runtime(request):
    return request.param


@pytest.fixture
def tvm(tmp_path):
    return TvmRepo(tmp_path / "tvm")


@pytest.fixture
def new_lab(lab, tmp_path):
    """Makes labs that have built nothing. In Docker they still share the toolchain's image."""
    homes = []

    def make():
        homes.append(tmp_path / f"home-{len(homes)}")
        return lab.with_home(homes[-1])

    yield make
    for home in homes:
        for used in [*home.glob("used/tree-*"), *home.glob("used/ccache-*")]:
            name = f"{Settings.image_prefix}-{used.name}"
            subprocess.run(["docker", "volume", "rm", "--force", name], capture_output=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whatever runs the CLI or uses the shared state may need the engine or the network."""
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if marks & {"docker", "gpu", "slow"} or {"lab", "settings"} & set(item.fixturenames):
            item.add_marker(pytest.mark.integration)
