from tests.history.conftest import git_config, opened  # noqa: F401
