import pytest

from tests.released import stored


@pytest.fixture
def project(home, monkeypatch):
    """The project that the release left behind, in place of an empty one."""
    for name, value in stored.environment(home).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project := stored.unpack(home))
    return project
