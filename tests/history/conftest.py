import pytest

from lab.project.repository import Repository


@pytest.fixture(autouse=True)
def git_config(tmp_path, monkeypatch):
    """The user's global git settings, empty until a test writes them."""
    path = tmp_path / "gitconfig"
    path.touch()
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(path))
    return path


@pytest.fixture
def opened(tmp_path):
    """Opens a repository as a new command would."""
    return lambda address, **options: Repository(tmp_path / "home", str(address), **options)
